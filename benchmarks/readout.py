"""A readout's agreement with people on EmoBank's test split: python benchmarks/readout.py [emobank.csv]

The layer and the penalty are chosen, and the weights fitted, without the test split.
"""

import argparse

import pandas as pd

import emosight as es

LEAST_R = {"valence": 0.66, "arousal": 0.44}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("emobank", nargs="?", help="by default, it is downloaded")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--layers", default="14,16,18")
    parser.add_argument("--train", type=int, help="fit on this many train sentences, not all train and dev")
    parser.add_argument("--activations", help="a .nc file that keeps them between runs")
    given = parser.parse_args()

    table, model = es.read_emobank(given.emobank), es.load(given.model)
    if given.train:
        train = table[table.split == "train"].sample(frac=1, random_state=0)[: given.train]
        table = pd.concat([train, table[table.split == "test"]])
    acts = es.extract(model, table, pooling="mean", layers=given.layers, out=given.activations)
    readout = es.fit_readout(acts)

    print(f"{model}, fitted on {int((~readout.tested[0]).sum()):,} sentences")
    missed = []
    for target, least in LEAST_R.items():
        one = readout.sel(target=target)
        print(
            f"{target}, layer {one.layer.item()}: r = {one.test_score.item():.3f} ({one.test_low.item():.2f} to "
            f"{one.test_high.item():.2f}), RMSE {one.test_error.item():.3f}, on {one.tested.sum().item():,}"
        )
        missed += [f"{target} is below r = {least}"] * bool(one.test_score < least)
    raise SystemExit("; ".join(missed) or None)
