"""EmoBank: sentences that people rated for valence and arousal (Buechel and Hahn, EACL 2017; CC BY-SA 4.0)."""

from pathlib import Path
from typing import Any

import pandas as pd

from emosight.core.errors import EmosightError
from emosight.core.inputs.stimuli import as_stimuli, read_stimuli
from emosight.core.settings.base import takes
from emosight.core.settings.inputs import TableSettings

COMMIT = "248ce2a43e165a66d31aeaed83cff9641d6654e0"
URL = f"https://raw.githubusercontent.com/JULIELab/EmoBank/{COMMIT}/corpus/emobank.csv"
SHA256 = "1ade4a4a453e880c0f39d0536d2b355e8a716e0cf88236c64cdb4d438cf9605b"
_COLUMNS = {"id", "split", "v", "a", "d", "text"}


@takes(TableSettings)
def read_emobank(path: str | Path | None = None, **options: Any) -> pd.DataFrame:
    """EmoBank as stimuli: ratings from 1 to 5, its own `split`, and a group for each document.

    Without a path, its emobank.csv is downloaded once, and checked against its checksum.
    """
    path, reading = download() if path is None else path, TableSettings.parse(options).model_dump()
    table = read_stimuli(path, valence_column="V", arousal_column="A", **reading)
    if not {"id", "split", "d"} <= set(table):
        raise EmosightError(f"{path} is not EmoBank's emobank.csv, which has id, split, V, A, D and text.")
    # An id is the document and the sentence's two offsets in it. A headline has none, and stands alone.
    documents = table["id"].astype(str).str.replace(r"_\d+_\d+$", "", regex=True)
    # Stock phrases recur in most documents, and would chain them into one group. So copies keep their own.
    recurs = documents.groupby(table["group"]).transform("nunique") > 1
    rated = table.rename(columns={"d": "dominance"}).assign(group=documents.mask(recurs, table["group"]))
    rated.attrs["midpoint"] = dict.fromkeys(("valence", "arousal", "dominance"), 3.0)
    return as_stimuli(rated)


def is_emobank(table: pd.DataFrame) -> bool:
    """Whether these are its rows as `read_stimuli` gives them, perhaps with further columns."""
    return set(table) >= _COLUMNS and "valence" not in table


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
