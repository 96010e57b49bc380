"""What each token adds to a text. A character that takes several tokens goes to the last of them."""

from collections.abc import Iterator, Sequence

from tokenizers.decoders import DecodeStream

from emosight.engine.tokens import Tokenizer


class Speller:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._core, self._stream = tokenizer.raw.backend_tokenizer, DecodeStream(skip_special_tokens=True)

    def add(self, token: int) -> str:
        try:
            return self._stream.step(self._core, token) or ""
        except Exception:
            # Raised with no class of its own, when a stray byte spoils characters that were already given.
            self._stream = DecodeStream(skip_special_tokens=True)
            return "\ufffd" + (self._stream.step(self._core, token) or "")


def spell(tokenizer: Tokenizer, rows: Sequence[Sequence[int]]) -> Iterator[list[str]]:
    """A character that the text's end cuts short goes to its last token."""
    for row, text in zip(rows, tokenizer.decode([list(row) for row in rows]), strict=True):
        pieces = list(map(Speller(tokenizer).add, row))
        if pieces:
            pieces[-1] += text[sum(map(len, pieces)) :]
        yield pieces
