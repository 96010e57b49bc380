import re
import unicodedata

from hypothesis import example, given, settings
from hypothesis import strategies as st

from emosight.core.text import file_stem, printable

SEEDED = settings(max_examples=100, derandomize=True, deadline=None, database=None)
ANY_TEXT = st.text(st.characters(exclude_categories=()))


@SEEDED
@given(ANY_TEXT)
@example("\x1b[2J\x9b\r\u202e\u2066\ud800")
def test_nothing_printable_acts_on_a_terminal(text):
    for character in printable(text).replace("\n", "").replace("\t", ""):
        assert unicodedata.category(character) not in ("Cc", "Cs", "Zl", "Zp")
        assert unicodedata.bidirectional(character) not in ("LRE", "RLE", "LRO", "RLO", "LRI", "RLI", "FSI")


def test_ordinary_text_prints_as_it_is():
    assert printable("Ça va?\n\t👩\u200d🔬 שלום") == "Ça va?\n\t👩\u200d🔬 שלום"
    assert printable("\x1b[0m") == r"\x1b[0m"


@SEEDED
@given(st.sets(ANY_TEXT, max_size=5))
@example({"a/b", "a-b", "A-b", "a b", "..", "", "nul", "con.x", "-rf", "x" * 300, "x" * 301})
def test_file_stems_are_safe_and_distinct(names):
    stems = {file_stem(name) for name in names}
    assert len(stems) == len(names)
    for stem in stems:
        assert re.fullmatch(r"[a-z0-9_][a-z0-9_.-]{0,80}", stem)
        assert stem.split(".")[0] not in ("con", "nul")
    assert file_stem("qwen3-0.6b") == "qwen3-0.6b"
