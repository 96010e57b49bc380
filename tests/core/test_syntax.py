"""The way layers and doses are written."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emosight.core.errors import EmosightError
from emosight.core.settings.engine import SweepSettings
from emosight.core.settings.layers import resolve_layers

SEEDED = settings(max_examples=100, derandomize=True, deadline=None, database=None)
SPAN = st.lists(st.integers(0, 35), min_size=2, max_size=2).map(sorted)


@SEEDED
@given(st.lists(st.tuples(SPAN, st.integers(1, 9)), min_size=1, max_size=4), st.sampled_from([",", " , "]))
def test_ranges_are_pythons_with_both_ends(ranges, comma):
    written = comma.join(f"{first}-{last}:{step}" for (first, last), step in ranges)
    expected = sorted({layer for (first, last), step in ranges for layer in range(first, last + 1, step)})
    assert resolve_layers(written, 36) == expected
    for form in (written, expected, np.array(expected)):
        assert resolve_layers(SweepSettings.parse({"layers": form}).layers, 36) == expected


@SEEDED
@given(st.integers(0, 100), st.integers(1, 130))
def test_a_share_of_depth_is_the_nearest_block(percent, depth):
    (layer,) = resolve_layers(f"{percent}%", depth)
    assert abs(layer - percent / 100 * (depth - 1)) <= 0.5 + 1e-9
    assert resolve_layers(percent / 100, depth) == [layer]
    assert resolve_layers("all", depth) == list(range(depth))


@SEEDED
@given(st.text("0123456789-:%., al", max_size=8), st.integers(1, 40))
def test_any_text_names_real_layers_or_is_refused(written, depth):
    try:
        layers = resolve_layers(SweepSettings.parse({"layers": written}).layers, depth)
    except EmosightError:
        return
    assert layers
    assert set(layers) <= set(range(depth))


@SEEDED
@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=5, unique=True))
def test_doses_read_as_they_were_written(doses):
    for form in (doses, np.array(doses), ", ".join(map(repr, doses))):
        assert sorted(SweepSettings.parse({"alphas": form}).alphas) == sorted(doses)


@pytest.mark.parametrize("doses", ["", "-0.1", "nan", "inf", "0.1;0.2", "0.1-0.3", [None]])
def test_what_is_no_dose_is_refused(doses):
    with pytest.raises(EmosightError, match="alphas"):
        SweepSettings.parse({"alphas": doses})
