"""Times the steps after extraction and generation, from file to file, in Python and at the command line.

    python benchmarks/steps.py [STEP]...

The inputs are made up. Small: 144 stimuli x 30 layers x 576 and 240 generations. Large: 2,000 x 36 x 4,096 and
50,400, of which `score` takes the first layer's 1,400. Python's times leave out imports; the commands' do not.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from peers import SMOL, machine, timed

import emosight as es

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import made_up

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SIZES = {
    "small": dict(stimuli=144, depth=30, hidden=576, layers=range(0, 30, 2), alphas=[0.2], prompts=8),
    "large": dict(
        stimuli=2000, depth=36, hidden=4096, layers=range(36), alphas=np.arange(1, 8) / 20, prompts=100
    ),
}
READS = {
    "probe": "activations",
    "directions": "activations",
    "geometry": "activations",
    "score": "sweep",
    "effects": "scored",
    "windows": "scored",
}


def activations(stimuli, depth, hidden, **_):
    random = np.random.default_rng(0)
    labels = np.resize([[1, 1], [1, -1], [-1, 1], [-1, -1], [0, 0]], (stimuli, 2))
    values = random.standard_normal((1, depth, stimuli, hidden), np.float32)
    values[..., :2] += 2 * labels
    coords = {name: ("stimulus", labels[:, i].astype(float)) for i, name in enumerate(["valence", "arousal"])}
    coords |= {"pooling": ["mean"], "layer": range(depth), "norm": ("layer", np.ones(depth))}
    return xr.Dataset({"activation": (("pooling", "layer", "stimulus", "hidden"), values)}, coords)


def generations(layers, alphas, prompts, depth, **_):
    """Texts of 28 words in random order, which share no openings: the slowest kind to score."""
    model = es.load(SMOL).provenance | {"model_depth": depth}
    runs = made_up.sweep(layers, list(alphas), es.read_prompts()[:prompts], model=model)
    words, random = np.array(" ".join(es.read_prompts()).split()), np.random.default_rng(0)
    for texts in (runs.text, runs.baseline_text):
        texts.values.flat = [" ".join(random.choice(words, 28)) for _ in range(texts.size)]
    return runs


def prepare(folder, size):
    runs = generations(**size)
    es.write(activations(**size), folder / "activations.nc")
    es.write(runs if runs.text.size < 1400 else runs.isel(layer=[0]), folder / "sweep.nc")
    scored = made_up.scored(runs)
    for name, result in {"scored": scored, "effects": es.effects(scored)}.items():
        es.write(result, folder / "study" / f"{name}.nc")
    shutil.copy(folder / "study/scored.nc", folder)


def ways(step, folder):
    """The step as a function, and as a command's arguments."""
    out = folder / "out.nc"
    if step == "report":
        return lambda report=es.report: report(folder / "study"), ["report", folder / "study"]
    if step == "storing":
        return lambda: es.write(es.read(folder / "scored.nc"), out), ["show", folder / "scored.nc"]
    function, source = getattr(es, step), folder / f"{READS[step]}.nc"
    options, flags = ({"scorers": SST2}, ["--scorer", SST2]) if step == "score" else ({}, [])
    return lambda: es.write(function(es.read(source), **options), out), [step, source, *flags, "-o", out]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", default=[*READS, "storing", "report"])
    steps = parser.parse_args().steps
    print(machine())
    for name, size in SIZES.items():
        with tempfile.TemporaryDirectory() as scratch:
            prepare(Path(scratch), size)
            for step in steps:
                function, arguments = ways(step, Path(scratch))
                in_python, _ = timed(function)
                Path(scratch, "out.nc").unlink(missing_ok=True)
                command = [sys.executable, "-m", "emosight", *arguments]
                as_command, _ = timed(subprocess.run, command, check=True, capture_output=True)
                print(f"{name} {step:11} Python {in_python:6.2f} s, command {as_command:6.2f} s", flush=True)
