"""Stores a small result of each kind in a new folder for the present format.

    PYTHONPATH=tests python tests/stored/make_samples.py

Run it once for each new format. The folders of earlier formats never change.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import tiny
import tiny_study

import emosight as es
from emosight.core.provenance import FORMAT

target = Path(__file__).resolve().parent / f"format-{FORMAT}"
assert not target.exists(), f"{target} is there already"
os.chdir(tempfile.mkdtemp(prefix="samples-"))
folder, stimuli = tiny.save("model"), tiny_study.write_stimuli("stimuli.csv")
model, prompts = es.load(folder), [f"Prompt {i}" for i in range(8)]
short, noise = {"max_new_tokens": 3}, {"scorers": tiny_study.NOISE}

small = {
    "extract.layers": [1, 2],
    "probe.permutations": 19,
    "geometry.permutations": 19,
    "prompts.first": 6,
    "sweep": {"layers": [1, 2], "alphas": [0.2], **short},
    "score": noise,
    "controls.directions": 2,
}
es.run("quickstart", model=folder, stimuli=stimuli, set=small, out="samples/study")
shutil.rmtree("samples/study/figures")
Path("samples/study/report.html").unlink()

acts, scored = es.read("samples/study/activations.nc"), es.read("samples/study/scored.nc")
valence, readout = es.directions(acts).sel(direction="valence"), es.fit_readout(acts)
sheet = pd.read_csv(es.rating_sheet(scored, "sheet.csv", pairs=12))
sheet[sheet.columns[-1]] = sheet.index % 7 + 1
sheet.to_csv("sheet.csv", index=False)
stories = es.stories(
    model, emotions="joy,fear,calm,grief", topics=5, neutral=4, max_new_tokens=12, ignore_eos=True
)
atlas = es.atlas(model, stories, layers=[1, 2])
signed = pd.DataFrame({"text": prompts, "valence": [-1, 1] * 4})
questions = pd.DataFrame(
    {"question": ["Is it?", "How many?"], "matching": ["Yes", "7"], "other": ["No", "8"]}
)
concept = {"concept.scorer": tiny_study.FORMALITY, "probe": False, "sweep": False, "effects": False}
es.run("concept", model=folder, set=concept | {"windows": False, "controls": False}, out="concept")

for result in (
    es.generate(model, prompts, interventions=[es.Steer(valence, layer=1, alpha=0.2)], **short),
    es.rate(["=1+1", "nul\0", "ünï"], tiny_study.NOISE),
    es.ratings(scored, "sheet.csv"),
    es.scan(model, valence, prompts[:2]),
    es.tune(model, valence, prompts, alphas=[0.1], max_perplexity_ratio=1e9, **short, **noise),
    readout,
    es.readout(model, readout, prompts[:2]),
    es.monitor(model, readout, prompts[:2]),
    stories,
    atlas,
    es.lens(model, valence),
    es.atlas_profile(model, atlas, prompts[:2], layers=[1], **short, **noise),
    es.suppression(model, valence, signed, ranges="1-2", ordinary=2, **short, **noise),
    es.behaviour(model, valence, questions, layers=[1], controls=1),
    es.read("concept/scorer_check.nc"),
):
    es.write(result, f"samples/{result.attrs['emosight_kind']}.nc")
shutil.move("samples", target)
