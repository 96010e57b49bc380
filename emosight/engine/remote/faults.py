"""The ways in which one request can end without a result."""

import re


class Fault(Exception):
    """Itself, a failure that sending the request again would only repeat."""


class Lost(Fault):
    """Through no fault of the request's."""


class OutOfMemory(Fault):
    """Narrower passes may fit."""


class TooLong(Fault):
    """In running time or in bytes. Fewer rows may do."""


# NDIF gives its reasons in words alone.
_SIGNS = {
    OutOfMemory: "out of memory|OutOfMemoryError|can't allocate memory",
    TooLong: "execution timeout",
    Lost: "try again later|cancelled or preempted|could not be read|connection closed|runner (socket|process)",
}


def fault_in(description: str) -> Fault:
    """Of a traceback, only the exception is kept."""
    lines = [line for line in description.splitlines() if line and not line.startswith((" ", "Traceback"))]
    cause = " ".join(lines) or "no reason given"
    return next((kind for kind, sign in _SIGNS.items() if re.search(sign, cause)), Fault)(cause)
