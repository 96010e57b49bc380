"""EmoBank: sentences that people rated for valence and arousal (Buechel and Hahn, EACL 2017; CC BY-SA 4.0)."""

from pathlib import Path

import pandas as pd

from emosight.core.errors import EmosightError
from emosight.core.inputs.stimuli import as_stimuli, read_stimuli

COMMIT = "248ce2a43e165a66d31aeaed83cff9641d6654e0"
URL = f"https://raw.githubusercontent.com/JULIELab/EmoBank/{COMMIT}/corpus/emobank.csv"
SHA256 = "1ade4a4a453e880c0f39d0536d2b355e8a716e0cf88236c64cdb4d438cf9605b"
_COLUMNS = {"id", "split", "v", "a", "d", "text", "group"}
_SCALES = {"v": "valence", "a": "arousal", "d": "dominance"}


def read_emobank(path: str | Path | None = None) -> pd.DataFrame:
    """EmoBank as stimuli: ratings from 1 to 5, its own `split`, and a group for each document.

    Without a path, its emobank.csv is downloaded once, and checked against its checksum.
    """
    table = read_stimuli(download() if path is None else path)
    if not is_emobank(table):
        raise EmosightError(f"{path} is not EmoBank's emobank.csv, which has id, split, V, A, D and text.")
    return emobank_stimuli(table)


def is_emobank(table: pd.DataFrame) -> bool:
    return set(table) == _COLUMNS


def emobank_stimuli(table: pd.DataFrame) -> pd.DataFrame:
    # An id is the document and the sentence's two offsets in it. A headline has none, and stands alone.
    documents = table["id"].astype(str).str.replace(r"_\d+_\d+$", "", regex=True)
    # Stock phrases recur in most documents, and would chain them into one group. So copies keep their own.
    recurs = documents.groupby(table["group"]).transform("nunique") > 1
    rated = table.rename(columns=_SCALES).assign(group=documents.mask(recurs, table["group"]))
    rated.attrs["midpoint"] = dict.fromkeys(_SCALES.values(), 3.0)
    return as_stimuli(rated)


def download() -> str:
    """The path of the copy in the user's cache."""
    import pooch

    try:
        return pooch.retrieve(URL, f"sha256:{SHA256}", "emobank.csv", pooch.os_cache("emosight"))
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise EmosightError(
            f"Cannot download EmoBank from {URL} ({cause}). Fetch it yourself, and give its path (--stimuli)."
        ) from error
