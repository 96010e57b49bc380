"""Kill extract, sweep, score and run at random moments; each must then end as if nothing had happened.

python benchmarks/kills.py [--kills 50] [--steps sweep run] [--signal SIGINT]
"""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

RECIPE = """
prompts.first = 8
extract.layers = [1, 2]
sweep = { alphas = [0.2, 0.4, 0.6, 0.8], max_new_tokens = 24, temperature = 0.9 }
score.scorers = ["distilbert/distilbert-base-uncased-finetuned-sst-2-english"]
effects.resamples = 100
"""


def main():
    from killing import STEPS, Trial

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--signal", choices=["SIGKILL", "SIGINT"], default="SIGKILL")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    given, random = parser.parse_args(), np.random.default_rng(0)
    print(
        "| step | kills, all ending identical | before, among and after its batches | most texts done twice |"
    )
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        (recipe := Path(folder, "recipe.toml")).write_text(RECIPE)
        for number, step in enumerate(given.steps):
            trial, kills = (
                Trial(step, Path(folder, step), recipe),
                range(number, given.kills, len(given.steps)),
            )
            redone, begun = np.array(
                [trial.kill_and_resume(random, signal.Signals[given.signal]) for _ in kills]
            ).T
            moments = f"{sum(begun == 0)}, {sum((begun > 0) & (begun < 1))}, {sum(begun == 1)}"
            print(f"| `{step}` | {len(kills)} | {moments} | {redone.max():.0f} |", flush=True)


if __name__ == "__main__":
    main()
