"""Does the scan rank layers as a full sweep does, and how much sooner?

python benchmarks/scan.py ranks FOLDER    # Spearman's correlation, for two models and both axes
python benchmarks/scan.py time FOLDER     # seconds for a scan and for one sweep over all layers
"""

import argparse
from pathlib import Path

import numpy as np
from peers import timed
from reference_grids import DEVELOPMENT_PROMPTS, MODELS, SCORERS, directions_of, scored_grid, story_prompts
from scipy.stats import spearmanr

import emosight as es
from emosight.analysis.steering import changes

# The valence scorer reaches its limit at many layers with a dose of 0.2.
DOSES = {"valence": 0.1, "arousal": 0.2}
PROMPTS = {
    "valence": {
        "135M": story_prompts(64, DEVELOPMENT_PROMPTS),
        "360M": story_prompts(32, DEVELOPMENT_PROMPTS),
    },
    "arousal": {"135M": story_prompts(16), "360M": story_prompts(10)},
}
TIMED_PROMPTS = 8


def ceiling(odd: np.ndarray) -> float:
    """About what the true profile would score against this sweep: the root of its split-half reliability."""
    random = np.random.default_rng(0)
    halves = (np.array_split(random.permutation(odd, axis=1), 2, axis=1) for _ in range(200))
    r = np.mean([spearmanr(a.mean(1), b.mean(1)).statistic for a, b in halves])
    return max(2 * r / (1 + r), 0) ** 0.5


def ranks(folder: Path, size: str) -> None:
    model = es.load(MODELS[size])
    for axis in SCORERS:
        prompts = PROMPTS[axis][size]
        direction = directions_of(model, folder / size).sel(direction=axis)
        scored = scored_grid(model, direction, prompts, [DOSES[axis]], folder / size)
        odd = changes.odd_part(changes.change(scored)).squeeze().transpose("layer", "prompt")
        slope = es.scan(model, direction, prompts).slope
        rho = spearmanr(slope.mean("prompt"), odd.mean("prompt")).statistic
        print(f"{size} {axis}, {len(prompts)} prompts: Spearman {rho:.2f}, ceiling {ceiling(odd.values):.2f}")


def timing(folder: Path, size: str) -> None:
    model, prompts = es.load(MODELS[size]), story_prompts(TIMED_PROMPTS)
    direction = directions_of(model, folder / size).sel(direction="valence")
    es.generate(model, prompts[:1], max_new_tokens=2)  # loads the weights, which both need
    for turn in ("first", "second"):  # the first scan also pays for memory that the sweep then reuses
        scan, _ = timed(es.scan, model, direction, prompts)
        sweep, _ = timed(es.sweep, model, direction, prompts, alphas=DOSES["valence"], max_new_tokens=48)
        print(f"{size}, {turn} round: scan {scan:.2f} s, sweep {sweep:.1f} s: {scan / sweep:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["ranks", "time"])
    parser.add_argument("folder", type=Path, help="where the full sweeps are kept")
    parser.add_argument("--sizes", nargs="+", choices=MODELS, default=list(MODELS))
    given = parser.parse_args()
    for size in given.sizes:
        {"ranks": ranks, "time": timing}[given.measure](given.folder, size)
