"""Time and peak memory of ten times the work, each in a process of its own, with `out=`."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = {"rows": 2, "prompts": 32, "stimuli": 500}


def measure(what, size):
    import numpy as np
    from peers import SMOL, random_directions, timed

    import emosight as es

    model = es.load(SMOL)
    model.backend.load()
    words, random = " ".join(es.read_prompts()).split(), np.random.default_rng(0)
    texts = [
        " ".join(random.choice(words, random.integers(5, 12))) for _ in range(8 if what == "rows" else size)
    ]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "result.nc")
        if what == "stimuli":
            seconds, _ = timed(es.extract, model, texts, out=out)
        else:
            grid = dict(
                layers="10-16:2", alphas=np.linspace(10, 40, size if what == "rows" else 1), unit="raw"
            )
            direction = random_directions(model.depth, model.hidden)
            seconds, _ = timed(
                es.sweep, model, direction, texts, max_new_tokens=16, ignore_eos=True, out=out, **grid
            )
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    if one := parser.parse_args().one:
        sys.exit(measure(one[0], int(one[1])))
    for what, size in SIZES.items():
        runs = [[sys.executable, __file__, "--one", what, str(n)] for n in (size, 10 * size)]
        (small, low), (large, high) = (map(float, subprocess.check_output(run).split()) for run in runs)
        print(
            f"{what:8} {small:5.1f} s to {large:5.1f} s ({large / small:.1f}x); peak {low:.2f} to {high:.2f} GiB"
        )
