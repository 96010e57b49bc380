"""Runs each page's examples in order, in an empty folder.

A page's Python goes on from the first example in api.md. A file that it reads without having made it is the reader's
own, or a result of the step-by-step study in command-line.md.
"""

import re
import shutil
from contextlib import chdir
from pathlib import Path

import gguf
import manual
import pandas as pd
import pytest
from click.testing import CliRunner

import emosight as es
from emosight.cli import main
from emosight.study.recipes.recipe_files import input_path

STARTS = [manual.examples(manual.ROOT / "docs" / name)[0] for name in ("api.md", "command-line.md")]


def invoke(arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"emosight {' '.join(arguments)}\n{result.output}"
    return result.stdout


def supply(text, files):
    """Copy in the files and folders that `text` names, other than as an output."""
    for name in re.findall(r'(?<!-o )(?<!out=")(?<![\w/.-])\w[\w.-]*', text):
        if (files / name).exists() and not Path(name).exists():
            (shutil.copytree if (files / name).is_dir() else shutil.copy)(files / name, name)


def is_read_later(folder, page):
    return any(f"{folder}/" in block.code for block in manual.examples(page) if block.runs)


def run(block, names, files):
    if block.language == "python":
        supply(block.code, files)
        exec(block.compiled(), names)
    elif block.language == "toml":
        Path("recipe.toml").write_text(block.code, encoding="utf-8")
        invoke(["run", "recipe.toml", "--dry-run"])
    else:
        for program, *arguments in block.commands():
            assert program == "emosight", f"{block} needs another program, so mark it as not run."
            supply(" ".join(arguments), files)
            # The recipes' own tests run them whole.
            if arguments[0] == "run" and "-o" in arguments:
                arguments += ["--dry-run"] * (
                    not is_read_later(arguments[arguments.index("-o") + 1], block.page)
                )
            invoke(arguments)


def write_readers_files(names):
    stimuli = es.read_stimuli()
    politeness = stimuli.valence.map({1: "polite", -1: "rude"})
    rated = stimuli.assign(valence=stimuli.valence * 3 + 5, formality=stimuli.arousal + 3)
    stimuli.assign(politeness=politeness).to_csv("mine.csv", index=False, float_format="%g")
    stimuli.to_csv("comments.csv", index=False)
    rated.to_excel("mine.xlsx", index=False)
    rated[["text", "valence", "group"]].set_axis(["Sentence", "Pleasantness", "Topic"], axis=1).to_excel(
        "stimuli.xlsx", index=False
    )
    es.read_questions().to_csv("questions.csv", index=False)
    shutil.copy(input_path("download:emobank"), "emobank.csv")
    Path("prompts.txt").write_text("\n".join(es.read_prompts()), encoding="utf-8")
    words = pd.read_csv(input_path("bundled:emotions.csv")).emotion
    pd.DataFrame({"word": words, "valence": words.str.len()}).to_csv("ratings.csv", index=False)

    sheet = pd.read_excel(es.rating_sheet(es.read("scored.nc"), "blank.xlsx", pairs=16))
    for rater in (1, 2):
        sheet[sheet.columns[-1]] = sheet.index * rater % 7 + 1
        sheet.to_excel(f"rater-{rater}.xlsx", index=False)
    es.export(names["valence"], "happy.gguf", layer="10-20", alpha=0.1)
    es.atlas(names["model"], es.stories(names["model"]), layers=[16, 20], out="atlas.nc")


@pytest.fixture(scope="module")
def start(small_world, tmp_path_factory):
    """The names and files that a page may take for granted."""
    names, files = {}, tmp_path_factory.mktemp("files")
    with chdir(files):
        for block in STARTS:
            run(block, names, files)
        shutil.copytree("study", files, dirs_exist_ok=True)
        write_readers_files(names)
    return names, files


def test_tune_prints_the_commands_that_export_its_answers(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    supply("directions.nc", start[1])
    command = "tune directions.nc --direction arousal --layers 10,20 --alphas .1 -o tune.nc"
    printed = invoke(command.split())
    for line in re.findall(r"^ +emosight (export .*)$", printed, re.MULTILINE):
        invoke(line.split())
    for sign, file in ((-1, "low.gguf"), (1, "high.gguf")):
        best = es.read("tune.nc").sel(sign=sign)
        vector = es.read("directions.nc").sel(direction="arousal", layer=best.layer.item())
        (tensor,) = gguf.GGUFReader(file).tensors
        assert tensor.name == f"direction.{best.layer.item()}"
        assert tensor.data == pytest.approx((sign * 0.1 * vector.norm * vector).values, rel=1e-4)


def own_examples(page):
    return [block for block in manual.examples(page) if block.runs and block not in STARTS]


@pytest.mark.parametrize("page", list(filter(own_examples, manual.PAGES)), ids=lambda page: page.name)
def test_examples_run(page, start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, files = start
    names = {} if page.name == "README.md" else dict(names)
    for block in own_examples(page):
        run(block, names, files)
