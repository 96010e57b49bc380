import pytest
import tiny
import tiny_study

import emosight as es
from emosight.engine.local import LocalBackend
from emosight.engine.work import Generate

RECIPE = f"""
models = ["MODEL"]
stimuli.path = "stimuli.csv"
prompts.first = 2
sweep = {{ layers = [1], alphas = [0.2], max_new_tokens = 3 }}
score.scorers = ["{tiny_study.NOISE}"]
effects.resamples = 100
"""


@pytest.fixture
def recipe(tmp_path):
    """A small recipe, in a folder of its own with its stimuli."""
    (folder := tmp_path / "recipe").mkdir()
    tiny_study.write_stimuli(folder / "stimuli.csv")
    (folder / "small.toml").write_text(RECIPE.replace("MODEL", tiny.folder().as_posix()))
    return folder / "small.toml"


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(es, "report", lambda folder: folder / "report.html", raising=False)


@pytest.fixture
def work(monkeypatch):
    """How many rows the model has been given: to write, and in all."""
    counts, run = {"generated": 0, "rows": 0}, LocalBackend.run

    def counted(self, given, *rest):
        counts["rows"] += len(given.rows)
        counts["generated"] += len(given.rows) * isinstance(given, Generate)
        return run(self, given, *rest)

    monkeypatch.setattr(LocalBackend, "run", counted)
    return counts
