from dataclasses import replace

import pytest
import xarray as xr
from simulated import (
    ARTEFACTS,
    MEANINGLESS,
    PLANTED,
    World,
    as_raw,
    hill,
    judged,
    nothing,
    raw_norm,
    save,
    symmetric,
    two_axes,
)

import emosight as es
from emosight.analysis.steering.cells import choose_cells, held_out
from emosight.analysis.steering.profiles import profiles
from emosight.analysis.verdicts.asymmetry import sign_claims
from emosight.analysis.verdicts.comparisons import independent
from emosight.core.settings.causal import ControlSettings


def supported(verdicts):
    return {claim for claim, verdict in verdicts.items() if verdict.verdict == "supported"}


def outcome(folder, claim):
    return es.verdicts(folder).sel(claim=claim).verdict.item()


@pytest.mark.parametrize("claim", PLANTED)
def test_a_planted_finding_is_supported(claim):
    assert claim in supported(judged(PLANTED[claim]))


@pytest.mark.parametrize("artefact", ARTEFACTS)
def test_an_artefact_makes_no_finding(artefact):
    assert supported(judged(ARTEFACTS[artefact])) == {"valence_steers"}


@pytest.mark.parametrize("world", MEANINGLESS)
def test_a_meaningless_direction_supports_nothing(world):
    assert not supported(judged(MEANINGLESS[world]))


def test_false_claims_are_contradicted():
    verdicts = judged(World(prompts=200))
    for claim in ("asymmetric", "window_narrower", "inverts_late"):
        assert verdicts[f"valence_{claim}"].verdict == "contradicted"
    assert judged(World(nothing, prompts=200))["valence_steers"].verdict == "contradicted"
    overshoot = World(lambda layer, alpha, sign: sign * hill(layer) * xr.where(alpha == 0.1, 1, 0.2))
    assert "wrong way" in judged(overshoot)["valence_steers"].evidence


def test_the_gap_between_the_signs_is_the_difference_of_their_effects():
    world = replace(PLANTED["valence_asymmetric"], scorer=lambda latent: latent, noise=0.01)
    verdict = judged(world)["valence_asymmetric"]
    assert verdict.estimate == pytest.approx(-0.6 * symmetric(10, max(world.alphas), 1), abs=0.02)
    assert f"positive steering is {-verdict.estimate:.2f} weaker" in verdict.evidence


def test_a_width_is_judged_only_where_both_windows_are_found():
    judged_widths = set()
    for seed in range(8):
        world = World(lambda *cell: symmetric(*cell) * xr.where(cell[2] > 0, 0.25, 1), prompts=16)
        (profile,) = profiles(scored := world.sweep(seed))
        width = sign_claims(profile, {})[-1]
        found = es.windows(scored).found.sel(alpha=profile.best_dose).all()
        assert ("no window" not in width.evidence) == found
        judged_widths.add(bool(found))
    assert judged_widths == {True, False}


def test_held_out_scores_have_no_say_in_the_choice_of_cells():
    scored, settings = PLANTED["valence_inverts_late"].sweep(), ControlSettings()
    prompts = held_out(scored.prompt.values.tolist(), settings.held_out, settings.seed)
    changed = scored.assign(
        score=scored.score.where(~scored.prompt.isin(prompts), 0.9 * scored.sign * (scored.layer == 0))
    )
    first, second = (choose_cells(profiles(data)[0], prompts, settings) for data in (scored, changed))
    assert first["peak"] == second["peak"] and first["late"] == second["late"]


def test_without_enough_controls_the_verdict_says_what_is_missing(tmp_path):
    scored = World().sweep()
    assert "No control" in es.verdicts(save(tmp_path, scored=scored)).evidence.data[0]
    found = es.verdicts(save(tmp_path, controls=World().controls(scored, directions=18))).isel(claim=0)
    assert found.verdict == "inconclusive" and "needs 19 control directions" in found.evidence.item()


@pytest.mark.parametrize(
    "grid",
    [
        {"prompts": 1},
        {"prompts": 4},
        {"layers": (10,), "alphas": (0.1,)},
        {"signs": (1,)},
        {"broken": lambda *_: 1},
    ],
    ids="-".join,
)
def test_a_thin_sweep_is_inconclusive_on_what_it_cannot_show(grid):
    verdicts = judged(replace(World(), **grid))
    assert len(verdicts) == 5 and supported(verdicts) <= {"valence_steers"}
    assert all(verdict.evidence for verdict in verdicts.values())


def test_further_sweeps_of_the_same_direction_add_no_verdicts(tmp_path):
    save(tmp_path, scored=World().sweep())
    save(tmp_path / "again", scored=World(prompts=4).sweep())
    save(tmp_path / "other", scored=World(prompts=4).sweep().assign_coords(direction="fear"))
    found = es.verdicts(tmp_path)
    assert found.study.data.tolist() == [""] * 5 + ["other"]
    assert found.statement.data[-1].startswith("Steering fear moves the score of sentiment")


def test_a_folder_without_results_has_no_verdicts(tmp_path):
    assert es.verdicts(tmp_path).sizes["claim"] == 0


@pytest.mark.parametrize(("norm", "expected"), [(raw_norm, "supported"), (lambda layer: 1, "contradicted")])
def test_calibration_matters_where_the_norm_grows(tmp_path, norm, expected):
    def broad(layer, alpha, sign):
        return 4 * alpha * sign * hill(layer, width=12)

    raw = World(lambda layer, alpha, sign: broad(layer, alpha / norm(layer), sign), prompts=100)
    save(tmp_path, ["calibrated"], scored=World(broad, prompts=100).sweep())
    save(tmp_path / "raw", scored=as_raw(raw.sweep(1)))
    assert outcome(tmp_path, "calibrated") == expected


@pytest.mark.parametrize(
    ("leak", "cross_talk", "expected"), [(0, 0, "supported"), (0, 0.6, "supported"), (0.6, 0, "contradicted")]
)
def test_independence_tells_a_leak_from_a_scorers_cross_talk(leak, cross_talk, expected):
    scored, contrasts = two_axes(leak, cross_talk)
    verdict = independent(profiles(scored), contrasts)
    assert verdict.verdict == expected and abs(verdict.estimate) == pytest.approx(leak, abs=0.1)
    assert independent(profiles(scored), None).verdict == "inconclusive"


@pytest.mark.parametrize(("shift", "expected"), [(0, "supported"), (7, "contradicted")])
def test_architectures_compare_the_depth_of_their_windows(tmp_path, shift, expected):
    save(tmp_path, ["architectures"])
    save(tmp_path / "one", scored=World().sweep())
    save(tmp_path / "two", scored=World(lambda layer, *dose: symmetric(layer - shift, *dose)).sweep(1))
    assert outcome(tmp_path, "architectures") == expected
