"""A `python:` scorer's version follows all the code behind it."""

import sys

import pytest

import emosight as es
from emosight.scoring import functions, user_code


@pytest.fixture
def project(tmp_path, monkeypatch):
    files = {
        "judges/__init__.py": "",
        "judges/tone.py": "from . import scale\ndef rate(texts):\n    return [scale.level() for _ in texts]",
        "judges/scale.py": "def level():\n    from lexicon.words import LEVEL\n    return LEVEL",
        "judges/plots.py": "",
        "lexicon/words.py": "import numpy\ntry:\n    import absent.extra\nexcept ImportError:\n    LEVEL = 0.5",
        "script.py": "from judges.tone import rate",
    }
    for name, source in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    for module in [name for name in sys.modules if name.startswith(("judges", "lexicon"))]:
        del sys.modules[module]


@pytest.mark.parametrize("name", ["python:judges.tone:rate", "python:script.py:rate"])
def test_an_edit_to_an_imported_file_changes_the_version_and_the_scores(project, name):
    first = functions.imported(name)
    assert es.rate(["a"], name).item() == 0.5
    (project / "judges/plots.py").write_text("unrelated = True")
    assert functions.imported(name).version == first.version
    (project / "lexicon/words.py").write_text("LEVEL = -0.25")
    assert functions.imported(name).version != first.version
    assert es.rate(["a"], name).item() == -0.25


def test_so_does_an_upgrade_of_an_imported_package(project, monkeypatch):
    first = functions.imported("python:judges.tone:rate")
    monkeypatch.setattr(user_code, "version", lambda name: "99")
    assert functions.imported("python:judges.tone:rate").version != first.version
