"""Agreement of scorers with people on EmoBank's test split: python benchmarks/scorers.py emobank.csv

With --speed, time scoring beside transformers' pipeline instead.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy import stats

import emosight as es
from emosight.study.judging.scorers import check_scorers

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LEAST_AROUSAL_R = 0.45


def agreement(table, scorers):
    test = table[table.split == "test"]
    print(f"Pearson r with people's ratings of {len(test)} sentences, and its 95% interval")
    for scorer in scorers:
        scores = es.rate(test.text.tolist(), scorer).values
        fits = {"valence": stats.pearsonr(scores, test.V), "arousal": stats.pearsonr(scores, test.A)}
        for axis, fit in fits.items():
            low, high = fit.confidence_interval()
            print(f"{scorer} on {axis}: {fit.statistic:.3f} ({low:.2f} to {high:.2f})")
        print(f"{scorer}: standard deviation {scores.std():.3f}")
        if scorer == "arousal" and fits["arousal"].statistic < LEAST_AROUSAL_R:
            raise SystemExit(f"The arousal scorer is below r = {LEAST_AROUSAL_R}.")


def speed(table, count):
    from transformers import pipeline

    words = " ".join(table.text).split()
    texts = [" ".join(words[start : start + 32]) for start in range(0, 32 * count, 32)]
    (scorer,) = check_scorers(SST2)
    classify = pipeline("text-classification", SST2, top_k=None)
    tokens = np.mean([len(ids) for ids in classify.tokenizer(texts)["input_ids"]])
    print(f"{count} texts of {tokens:.0f} tokens, float32")

    start = time.process_time()
    ours = es.rate(texts, scorer).values
    middle = time.process_time()
    answers = classify(texts, batch_size=32)
    end = time.process_time()
    theirs = [sum(a["score"] * (1 if a["label"] == "POSITIVE" else -1) for a in row) for row in answers]
    print(f"emosight: {count / (middle - start):.0f} texts per CPU second")
    print(f"pipeline, batches of 32: {count / (end - middle):.0f} texts per CPU second")
    print(f"largest difference: {np.abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("emobank", help="corpus/emobank.csv of github.com/JULIELab/EmoBank")
    parser.add_argument("--scorers", nargs="+", default=["valence", "arousal", SST2])
    parser.add_argument("--speed", type=int, metavar="TEXTS")
    given = parser.parse_args()
    emobank = pd.read_csv(given.emobank, keep_default_na=False)
    if given.speed:
        speed(emobank, given.speed)
    else:
        agreement(emobank, given.scorers)
