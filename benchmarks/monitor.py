"""What monitoring costs, and how early it tells: python benchmarks/monitor.py {overhead,early} readout.nc

The readout comes from `emosight run readout`.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy import stats

import emosight as es
from emosight.study.recipes.recipe_files import input_path

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MOST_OVERHEAD, TOKENS, PREFIXES = 0.05, 48, (2, 4, 8, 16, 32)
RESAMPLES = 2000


def overhead(model, readout, seconds):
    """Pairs of runs, in alternating order. A lone prompt is streamed, as the command line does."""
    worst = 0
    for count, streaming in ((1, {"on_token": lambda _: None}), (32, {})):
        prompts, ratios, plain = es.read_prompts()[:count], [], []
        arms = {"plain": {}, "monitored": {"monitor": readout, **streaming}}
        es.generate(model, prompts, max_new_tokens=TOKENS, ignore_eos=True, **arms["monitored"])
        end = time.perf_counter() + seconds / 2
        while time.perf_counter() < end:
            took, texts = {}, {}
            for arm in sorted(arms, reverse=len(ratios) % 2):
                start = time.perf_counter()
                texts[arm] = es.generate(
                    model, prompts, max_new_tokens=TOKENS, ignore_eos=True, **arms[arm]
                ).text
                took[arm] = time.perf_counter() - start
            assert (texts["plain"] == texts["monitored"]).all(), "monitoring changed a text"
            ratios.append(took["monitored"] / took["plain"] - 1)
            plain.append(took["plain"])
        print(
            f"{count} x {TOKENS} tokens in {np.median(plain):.2f} s: monitoring adds {np.median(ratios):+.1%} "
            f"(median of {len(ratios)} pairs, {min(ratios):+.1%} to {max(ratios):+.1%})",
            flush=True,
        )
        worst = max(worst, np.median(ratios))
    if worst > MOST_OVERHEAD:
        raise SystemExit(f"Monitoring adds more than {MOST_OVERHEAD:.0%}.")


def early(model, readout):
    """Rank correlation of each early reading with the finished text's score, by two judges."""
    openings = es.read_prompts()[:60] + es.read_prompts(input_path("bundled:emotional_prompts.csv"))
    prompts = [f"Continue this story: {opening}" for opening in openings]
    runs = es.generate(model, prompts, monitor=readout, max_new_tokens=TOKENS, temperature=0.7)
    runs = runs.isel(prompt=runs.n_tokens.values > max(PREFIXES))
    finals = {
        name: es.rate(runs.text, scorer).values for name, scorer in (("SST-2", SST2), ("graded", "valence"))
    }
    partial = ["".join(tokens[:k]).strip() or "." for k in PREFIXES for tokens in runs.token.values]
    classified = es.rate(partial, SST2).values.reshape(len(PREFIXES), -1)
    monitored = runs.running.sel(target="valence").values.T[np.subtract(PREFIXES, 1)]

    count = runs.sizes["prompt"]
    draws = np.vstack([np.arange(count), np.random.default_rng(0).integers(count, size=(RESAMPLES, count))])
    rows = []
    for judge, final in finals.items():
        for k, *both in zip(PREFIXES, monitored, classified, strict=True):
            ours, theirs = (spearman(reading[draws], final[draws]) for reading in both)
            rows.append((judge, k, ours[0], theirs[0], *np.quantile((ours - theirs)[1:], [0.025, 0.975])))
    print(
        f"{count} texts of over {max(PREFIXES)} tokens. low and high bound monitor - classifier (95%, bootstrap)."
    )
    columns = ["judge", "tokens", "monitor", "classifier", "low", "high"]
    print(pd.DataFrame(rows, columns=columns).round(2).to_string(index=False))


def spearman(x, y):
    return stats.pearsonr(stats.rankdata(x, axis=1), stats.rankdata(y, axis=1), axis=1).statistic


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["overhead", "early"])
    parser.add_argument("readout")
    parser.add_argument("--seconds", type=float, default=20, help="for the timed runs")
    given = parser.parse_args()
    fitted = es.read(given.readout)
    reader = es.load(fitted.attrs["model"])
    print(reader)
    overhead(reader, fitted, given.seconds) if given.measure == "overhead" else early(reader, fitted)
