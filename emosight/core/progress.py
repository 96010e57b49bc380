"""Progress bars on stderr, with time left."""

import sys
from typing import Any

from tqdm.auto import tqdm


def progress(label: str, total: int, unit: str) -> Any:
    """A bar to use in a `with` block. Short steps show none, and a log file gets a line every half minute."""
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        delay=1 if live else 10,
        mininterval=0.2 if live else 30,
        miniters=0,
        smoothing=0,
        dynamic_ncols=live,
    )
