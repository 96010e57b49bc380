"""Time logistic probes with 1,000 permutations beside scikit-learn's plain loop with 20.

    python benchmarks/probes.py [--plain-layers N]

The activations are simulated at Qwen3-8B's size, with a decaying spectrum. The plain loop costs the same at
each layer, so --plain-layers times it on that many, evenly spaced, and scales the time up to all of them.
Both sides get one thread, since more slow the plain loop down at this size, and times are CPU time.
"""

import argparse
from time import process_time

import numpy as np
import xarray as xr
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from emosight import probe

LAYERS, TEXTS, HIDDEN = 36, 144, 4096

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--plain-layers", type=int, default=LAYERS)
timed = np.linspace(0, LAYERS - 1, parser.parse_args().plain_layers).round().astype(int)

threadpool_limits(1)
rng = np.random.default_rng(0)
labels = np.resize([-1, 1], TEXTS)
factors = rng.standard_normal((LAYERS, TEXTS, TEXTS), np.float32)
factors[..., 3] += np.linspace(0, 3, LAYERS)[:, None] * labels
values = (
    factors
    / np.sqrt(np.arange(1, TEXTS + 1, dtype=np.float32))
    @ rng.standard_normal((TEXTS, HIDDEN), np.float32)
)
values += rng.standard_normal(values.shape, np.float32)
acts = xr.Dataset(
    {"activation": (("pooling", "layer", "stimulus", "hidden"), values[None])},
    {"pooling": ["last"], "layer": range(LAYERS), "valence": ("stimulus", labels)},
)

start = process_time()
ours = probe(acts, permutations=1000).score.squeeze().values
our_time = process_time() - start

start = process_time()
model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
plain = [permutation_test_score(model, values[layer], labels, cv=5, n_permutations=20)[0] for layer in timed]
plain_time = (process_time() - start) * LAYERS / len(timed)

print(f"emosight, 1,000 permutations:  {our_time:6.1f} s, mean accuracy {ours[timed].mean():.3f}")
print(
    f"scikit-learn, 20 permutations: {plain_time:6.1f} s, mean accuracy {np.mean(plain):.3f} ({len(timed)} layers)"
)
