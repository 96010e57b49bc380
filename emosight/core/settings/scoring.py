"""Settings of scoring and of the coherence gate."""

from pydantic import Field

from emosight.core.settings.base import Settings, Several

DEFAULT_SCORER = "cardiffnlp/twitter-roberta-base-sentiment-latest"


class ScoreSettings(Settings):
    scorers: Several[str] | None = None
    """A classifier's Hub name or folder, valence, arousal, nli:HIGH/LOW[@MODEL], classifier:HIGH/LOW@MODEL
    or python:MODULE:FUNCTION. By default cardiffnlp's sentiment classifier, or arousal for that axis."""
    max_perplexity_ratio: float = Field(4.0, gt=1)
    """A coherent text's perplexity is at most this many times its baseline's, which counts as 3 or more."""
    max_repetition: float = Field(0.4, ge=0, le=1)
    """The largest share of a coherent text that repeats itself. Raised where unsteered text loops."""
    max_stutter: float = Field(0.15, ge=0, le=1)
    """The largest share of a coherent text in which a word or two come four times or more in a row."""
    max_script_drift: float = Field(0.2, ge=0, le=1)
    """The largest share of a coherent text's letters in scripts that its prompt and baseline do not use."""
