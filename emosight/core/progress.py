"""Progress bars on stderr, with time left."""

import sys
from typing import Any

from tqdm.auto import tqdm

SECONDS_BETWEEN_LOG_LINES = 30


def progress(label: str, total: int, unit: str) -> Any:
    """A bar to use in a `with` block. Short steps show none, and a log file gets a line every half minute."""
    common = {"desc": label, "total": total, "unit": f" {unit}", "miniters": 0, "smoothing": 0}
    if sys.stderr.isatty() or "ipykernel" in sys.modules:
        return tqdm(**common, delay=1, mininterval=0.2, dynamic_ncols=True)
    pause = SECONDS_BETWEEN_LOG_LINES
    return tqdm(**common, delay=pause / 3, mininterval=pause, ncols=0, file=_Lines())


class _Lines:
    """Gives each redrawing of a bar a line of its own."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
