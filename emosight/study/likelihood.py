"""How likely the studied model finds a text after its prompt."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from emosight.engine.model import Model
from emosight.engine.work import Likelihood, Row


def continued(model: Model, prompts: Sequence[str], texts: Sequence[str], chat: bool | None) -> list[Row]:
    """One row for each prompt and the text that follows it."""
    distinct = list(dict.fromkeys(prompts))
    openings = dict(zip(distinct, model.tokenizer.encode(distinct, chat), strict=True))
    rows = []
    for prompt, tokens in zip(prompts, model.tokenizer.continuations(texts), strict=True):
        opening = openings[prompt].tokens
        rows.append(Row((*opening, *tokens), len(opening), len(opening) + len(tokens)))
    return rows


def perplexities(
    model: Model, pairs: Sequence[tuple[str, str]], chat: bool | None, journal: Path | None = None
) -> Iterator[dict[tuple[str, str], float]]:
    """Of each (prompt, text) with no steering, batch by batch. NaN for an empty text."""
    yield {pair: np.nan for pair in pairs if not pair[1]}
    if not (pairs := [pair for pair in pairs if pair[1]]):
        return
    rows = continued(model, [prompt for prompt, _ in pairs], [text for _, text in pairs], chat)
    if context := model.architecture.context:
        # Read again, a text that filled the context can take a few more tokens than it was written in.
        rows = [row._replace(tokens=row.tokens[:context], stop=min(row.stop, context)) for row in rows]
    for numbers, results in model.run(Likelihood(rows=rows), "Measuring perplexity", journal=journal):
        yield {
            pairs[number]: float(np.exp(-total / (rows[number].stop - rows[number].start or np.nan)))
            for number, total in zip(numbers, results["log_probability"].astype(float), strict=True)
        }
