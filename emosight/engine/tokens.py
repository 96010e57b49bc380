"""Text to tokens and back, with or without the chat template."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any

from emosight.core.errors import EmosightError
from emosight.engine.work import Row

_MARK = "\ue000"
_TODAY = re.compile(r"""strftime_now\((["'].*?["'])\)""")


class Tokenizer:
    def __init__(self, tokenizer: Any, context: int | None) -> None:
        self.raw = tokenizer
        self.context = context
        special = {str(token) for token in tokenizer.added_tokens_decoder.values() if token.special}
        self._special = re.compile(
            "|".join(map(re.escape, special | {*tokenizer.all_special_tokens})) or "(?!)"
        )

    def uses_chat(self, chat: bool | None) -> bool:
        if chat and not self.raw.chat_template:
            raise EmosightError("This model has no chat template, so chat must be off.")
        return bool(self.raw.chat_template) if chat is None else chat

    def encode(self, texts: Sequence[str], chat: bool | None, room: int = 0) -> list[Row]:
        """One row for each text, which must leave `room` tokens of the context free."""
        for text in texts:
            if found := self._special.search(text):
                raise EmosightError(
                    f"The text {_opening(text)} holds {found[0]!r}, which this model would read as a special "
                    "token, not as text. Remove it; the chat setting adds the template."
                )
        rows = self._in_template(texts) if self.uses_chat(chat) else self._bare(texts)
        for text, row in zip(texts, rows, strict=True):
            self.require_fit(text, len(row.tokens), room)
        return rows

    def continuations(self, texts: Sequence[str]) -> list[list[int]]:
        """The tokens of texts that follow a prompt."""
        return self._tokenize(texts, add_special_tokens=False, split_special_tokens=True)["input_ids"]

    def decode(self, rows: list[list[int]]) -> list[str]:
        return self.raw.batch_decode(rows, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def require_fit(self, text: str, length: int, room: int) -> None:
        if self.context and length + room > self.context:
            more = f", and {room:,} new ones must follow" if room else ""
            raise EmosightError(
                f"The text {_opening(text)} has {length:,} tokens{more}, but the model's context holds "
                f"{self.context:,}."
            )

    def _bare(self, texts: Sequence[str]) -> list[Row]:
        encoded = self._tokenize(texts, return_special_tokens_mask=True)
        rows = []
        for text, tokens, added in zip(
            texts, encoded["input_ids"], encoded["special_tokens_mask"], strict=True
        ):
            start, stop = _span(text, [i for i, flag in enumerate(added) if not flag])
            rows.append(Row(tuple(tokens[:stop]), start, stop))
        return rows

    def _in_template(self, texts: Sequence[str]) -> list[Row]:
        before, _, after = self._wrap(_MARK).partition(_MARK)
        wrapped = [self._wrap(text) for text in texts]
        # The template holds its own BOS, where the model has one.
        encoded = self._tokenize(wrapped, add_special_tokens=False, return_offsets_mapping=True)
        rows = []
        for i, (tokens, offsets) in enumerate(
            zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
        ):
            end = len(wrapped[i]) - len(after)
            own = [j for j, (left, right) in enumerate(offsets) if right > len(before) and left < end]
            rows.append(Row(tuple(tokens), *_span(texts[i], own)))
        return rows

    @cached_property
    def _template(self) -> str:
        """With a fixed date for today's, which would make a result depend on the day."""
        return _TODAY.sub(lambda call: date(2025, 1, 1).strftime(call[1]), self.raw.get_chat_template())

    def _wrap(self, text: str) -> str:
        turn = self.raw.apply_chat_template(
            [{"role": "user", "content": text}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            chat_template=self._template,
        )
        # A template without the switch may open the thoughts itself; closing them is the same as off.
        return turn + "\n</think>\n\n" if turn.rstrip().endswith("<think>") else turn

    def _tokenize(self, texts: Sequence[str], **options: Any) -> Any:
        for text in texts:
            if re.search("[\ud800-\udfff]", text):
                raise EmosightError(
                    f"The text {_opening(text)} holds broken Unicode, which no tokenizer reads."
                )
        return self.raw(list(texts), verbose=False, return_attention_mask=False, **options)


def _span(text: str, own: list[int]) -> tuple[int, int]:
    if not own:
        raise EmosightError(f"The model's tokenizer makes no token of the text {_opening(text)}.")
    return own[0], own[-1] + 1


def _opening(text: str) -> str:
    return repr(text if len(text) <= 50 else f"{text[:50]}…")
