"""Users' and models' text, made safe for terminals and file names."""

import hashlib
import re

# Controls but for tab and newline, separators and marks that reorder a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)")
_STEM_LENGTH = 60


def printable(text: object) -> str:
    r"""`text` with each character that a terminal would act on spelled out, as `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def file_stem(name: object) -> str:
    """`name` as a file name for any system. Different names get different stems, even where case is ignored.

    A plain lower-case name is kept. Any other is simplified, and ends in a hash of the original.
    """
    name = str(name)
    plain = re.sub(r"[^a-z0-9_.-]+", "-", name.lower())[:_STEM_LENGTH].strip(".-")
    plain = _WINDOWS_DEVICE.sub(r"\1-", plain) if _WINDOWS_DEVICE.match(plain) else plain
    if name and plain == name:
        return name
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:8]
    return f"{plain}-{digest}".lstrip("-")
