"""The largest inputs that emosight takes. Past one of these it refuses at once, and never truncates."""

from emosight.core.errors import EmosightError

MAX_FILE_BYTES = 512 * 2**20
"""Of a table or text file, and of a workbook once unpacked."""
MAX_CELLS = 20_000_000
"""In one sheet of a workbook, or one JSON file."""
MAX_TEXT_CHARACTERS = 100_000
MAX_TEXTS = 1_000_000
MAX_GENERATIONS = 10_000_000
"""In one sweep's grid."""


def require_within(limit: int, count: int, what: str, unit: str) -> None:
    """Refuse `what`, the subject of the message, if it has more than `limit` of `unit`."""
    if count > limit:
        raise EmosightError(f"{what} has {count:,} {unit}; the limit is {limit:,}.")
