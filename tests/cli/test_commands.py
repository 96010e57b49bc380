"""The commands, against the API functions of the same names."""

import html
import json
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import tiny
import tiny_study
import xarray as xr
from click.testing import CliRunner

import emosight as es
from emosight.cli import main
from emosight.study.recipes.recipe_files import bundled

STEPS = f"""
extract --model MODEL --stimuli stimuli.csv --layers 1-3 -o activations.nc
probe activations.nc --permutations 9 --target valence -o probes.nc
directions activations.nc -o directions.nc
geometry activations.nc --permutations 9 -o geometry.nc
sweep directions.nc --prompts prompts.txt --layer 1 --layer 100% --alphas .1,.4 --max-new-tokens 4 --no-chat -o sweep.nc
score sweep.nc --scorer {tiny_study.NOISE} -o scored.nc
effects scored.nc --resamples 100 -o effects.nc
windows scored.nc --resamples 100 -o windows.nc
controls activations.nc scored.nc --directions 2 --resamples 0 --no-prompting --cells peak -o controls.nc
"""
PROMPTS = ["One day.", "A door.", "The end."]


def invoke(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def succeed(line):
    result = invoke(line)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("steps")):
        tiny_study.write_stimuli("stimuli.csv")
        Path("prompts.txt").write_text("\n".join(PROMPTS))
        for line in STEPS.replace("MODEL", shlex.quote(str(tiny.folder()))).strip().splitlines():
            assert succeed(line).startswith(line.split()[-1])
        return Path.cwd()


@pytest.fixture
def here(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return folder


def test_flags_reach_the_step(here):
    valence = es.read("directions.nc").sel(direction="valence")
    options = dict(layers=[1, 3], alphas=[0.1, 0.4], max_new_tokens=4, chat=False)
    xr.testing.assert_equal(
        es.read("sweep.nc"), es.sweep(es.load(tiny.folder()), valence, PROMPTS, **options)
    )


def test_the_report_ends_with_the_commands_that_made_its_results(here, tmp_path):
    shutil.copytree(here, tmp_path / "study", ignore=shutil.ignore_patterns("geometry.nc", "controls.nc"))
    es.write(es.probe(es.read("activations.nc"), permutations=0), tmp_path / "study/probes.nc")
    page = es.report(tmp_path / "study").read_text()
    shown = html.unescape(page.partition("To reproduce")[2].split("code>")[1]).splitlines()

    typed = STEPS.replace("MODEL", shlex.quote(str(tiny.folder()))).strip().splitlines()
    assert shown[1].startswith("# probes.nc was made in Python")
    assert [shlex.split(line)[1:] for line in (shown[0], *shown[2:-1])] == [
        shlex.split(line) for line in typed if not line.startswith(("probe", "geometry", "controls"))
    ]


def test_show_names_the_best_probe(here):
    best = es.read("probes.nc").score.max().item()
    assert re.search(rf"valence +logistic +\w+ +\d +{best:.3g} ", succeed("show probes.nc"))


def test_show_reads_an_export(here, tmp_path):
    succeed(f"export directions.nc --layer 2 --alpha 0.5 -o {tmp_path / 'v.gguf'}")
    added = 0.5 * es.read("directions.nc").norm.sel(layer=2).item()
    assert re.search(rf"valence +0 +2 to 2 +{added:.4g} ", succeed(f"show {tmp_path / 'v.gguf'}"))


def test_a_singular_flag_keeps_its_commas_and_a_plural_splits_at_them(here, tmp_path):
    module = tmp_path / "a, b.py"
    module.write_text("def level(texts):\n    return [0.25] * len(texts)\n")
    own, others = f"python:{module}:level", [tiny_study.NOISE, tiny_study.FORMALITY]
    succeed(f"score sweep.nc --scorers {','.join(others)} --scorer '{own}' -o {tmp_path / 'scored.nc'}")
    scored = es.read(tmp_path / "scored.nc")
    assert scored.scorer.values.tolist() == [*others, own]
    assert (scored.score.sel(scorer=own) == 0.25).all()


def test_steer_prints_the_texts_of_the_sweep(here, monkeypatch):
    shown = []
    monkeypatch.setattr(
        "emosight.cli.terminal.table", lambda headings, rows, **_: shown.extend([headings, *rows])
    )
    succeed("steer directions.nc 'A door.' --layer 1 --alphas -0.4,0.1 --max-new-tokens 4 --no-chat")
    runs = es.read("sweep.nc").sel(prompt="A door.", layer=1)
    texts = [runs.baseline_text, runs.text.sel(alpha=0.4, sign=-1), runs.text.sel(alpha=0.1, sign=1)]
    assert shown == [["baseline", "alpha -0.4", "alpha +0.1"], [text.item().strip() for text in texts]]


def test_verdicts_as_strict_json(here):
    rows = json.loads(succeed("verdicts . --json"), parse_constant=pytest.fail)
    assert [row["evidence"] for row in rows] == es.verdicts(here).evidence.values.tolist()
    assert rows[0]["evidence"] in succeed("verdicts .")


def test_rate_keeps_repeats_and_their_order(tmp_path):
    texts = ["b\x1b[2J", "a", "b\x1b[2J"]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    line = f"rate --scorer {tiny_study.NOISE} --texts {tmp_path / 'texts.txt'}"
    assert [row["score"] for row in json.loads(succeed(f"{line} --json"))] == tiny_study.noise(texts)
    assert succeed(line).splitlines()[0] == f"{tiny_study.noise(texts)[0]:+.3f}\tb\\x1b[2J"


def test_ratings_go_out_and_come_back(here, tmp_path):
    sheet = tmp_path / "sheet.csv"
    succeed(f"rating-sheet scored.nc --pairs 6 -o {sheet}")
    rows = pd.read_csv(sheet, dtype=str)
    rows.assign(**{rows.columns[-1]: 4}).to_csv(sheet, index=False)
    assert invoke(f"rating-sheet scored.nc -o {sheet}").exit_code == 1
    assert "Effects by the raters" in succeed(f"ratings scored.nc {sheet} -o {tmp_path / 'ratings.nc'}")
    assert (es.read(tmp_path / "ratings.nc").effect == 0).all()


def test_run_prints_findings_on_stdout_and_progress_on_stderr(here, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    line = f"run nonlinear --model {tiny.folder()} --stimuli stimuli.csv --set probe.kinds=logistic -o {out}"
    result = invoke(line)
    assert "[2/2] probes.nc" in result.stderr
    assert "Valence is decodable" in result.stdout
    assert result.stdout.endswith(f"Report: {out / 'report.html'}\n")
    printed = json.loads(succeed(f"{line} --json"))
    assert (printed["report"], printed["verdicts"][0]["claim"]) == (
        str(out / "report.html"),
        "valence_decodable",
    )
    assert json.loads(succeed(f"{line} --json --dry-run"))[-1]["file"] == "total"


def test_recipes_are_listed_and_copied(tmp_path):
    assert set(bundled()) <= set(succeed("recipes").split())
    succeed(f"recipes concept -o {tmp_path / 'mine.toml'}")
    assert (tmp_path / "mine.toml").read_text() == bundled()["concept"].read_text()
    assert "sweep.nc" in succeed(f"run {tmp_path / 'mine.toml'} --model {tiny.folder()} --dry-run")
    assert "exists already" in invoke(f"recipes quickstart -o {tmp_path / 'mine.toml'}").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("probe activations.nc -o activations.nc --overwrite", "is an input"),
        ("sweep directions.nc --prompts prompts.txt -o ./prompts.txt --overwrite", "is an input"),
        ("probe activations.nc -o sweep.nc", "holds no probes result"),
        ("probe activations.nc -o stimuli.csv", "holds no probes result"),
        ("probe activations.nc -o stimuli.csv/probes.nc", "is a file, not a folder"),
        ("probe activations.nc -o .", "is a folder"),
        ("probe absent.nc -o probes.nc", "Cannot read absent.nc"),
        ("probe sweep.nc -o probes.nc", "Expected activations"),
        ("probe activations.nc --folds many -o probes.nc", "folds: Input should be a valid integer"),
        ("sweep directions.nc --layers 9 -o new.nc", "out of range"),
        ("sweep directions.nc --direction valance -o new.nc", "Did you mean 'valence'?"),
        ("sweep directions.nc --max-new-tokens 5 --no-chat -o sweep.nc", "max_new_tokens was 4"),
        ("sweep directions.nc --model OTHER -o new.nc", "another model"),
        ("steer probes.nc Hello", "Expected directions"),
        ("run quickstart", "-o"),
        ("run quickstart --set sweep -o new", "KEY=VALUE"),
        ("show '\x1b[2J.nc'", "\\x1b[2J.nc"),
    ],
)
def test_a_mistake_is_one_line_and_harms_no_file(here, line, message):
    before = {path: path.read_bytes() for path in here.iterdir()}
    result = invoke(line.replace("OTHER", str(tiny.folder(seed=1))))
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
    assert {path: path.read_bytes() for path in here.iterdir()} == before


def test_ctrl_c_is_tidy(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(es, "read", interrupt, raising=False)
    result = invoke("show any.nc")
    assert (result.exit_code, result.stderr.split()[0]) == (130, "Stopped.")


def test_libraries_are_hushed_and_our_own_warnings_take_one_line(monkeypatch):
    def noisy(_):
        warnings.warn_explicit("theirs", UserWarning, "lib.py", 1, module="lib")
        warnings.warn_explicit("ours", UserWarning, "step.py", 1, module="emosight.step")
        return "report.html"

    monkeypatch.setattr(sys, "warnoptions", [])
    monkeypatch.setattr(es, "report", noisy, raising=False)
    assert invoke("report .").stderr == "Warning: ours\n"


def test_only_a_terminal_without_no_color_gets_colour(monkeypatch, capsys):
    from emosight.cli import terminal

    def printed():
        terminal.findings(pd.DataFrame([dict(study="", verdict="supported", statement="A", evidence="B")]))
        return capsys.readouterr().out

    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b" not in printed()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "32m" in printed()
    monkeypatch.setenv("NO_COLOR", "1")
    assert set(re.findall(r"\x1b\[([\d;]*)m", printed())) <= {"0", "1"}  # bold is no colour


def test_text_is_never_markup_or_an_escape_code(capsys):
    from emosight.cli import terminal

    terminal.table(["[red]head"], [["[/bold] \x1b[2J :smile:"]])
    printed = capsys.readouterr().out
    assert "[red]head" in printed and "[/bold] \\x1b[2J :smile:" in printed and "\x1b" not in printed


@pytest.mark.parametrize("name", main.commands)
def test_help_has_examples_that_parse(name):
    examples = re.findall(rf"^ +emosight {name}\b(.*)$", succeed(f"{name} --help"), re.MULTILINE)
    assert examples
    for example in examples:
        main.commands[name].make_context(name, shlex.split(example))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "emosight", "sweep", "--help"]
    imported = set(
        re.findall(r"\| +(\w+)$", subprocess.run(command, capture_output=True, text=True).stderr, re.M)
    )
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "xarray", "torch", "rich", "altair"}
