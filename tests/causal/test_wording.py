from emosight.analysis.verdicts.wording import Sides, with_bounds


def test_the_sign_chooses_the_word():
    timing = Sides("earlier", "later", ".0%")
    assert timing.figure(-0.25, -0.78, 0.17) == "25% later (95% interval 78% later to 17% earlier)"
    assert timing.figure(-0.25, -0.4, -0.1) == "25% later (95% interval 10% to 40%)"
    assert timing.span(-0.001, 0.1) == "0% to 10% earlier"


def test_zero_has_no_sign():
    assert with_bounds(0.001, -0.2, 0.3) == "0.00 (95% interval −0.20 to +0.30)"
