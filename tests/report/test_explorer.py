import json

import made_up
import pytest
from playwright.sync_api import expect

import emosight as es
from emosight.reporting.page import explorer


@pytest.fixture
def explore(tmp_path, visit, only_sections):
    only_sections()

    def open_report(**results):
        for name, result in results.items():
            es.write(result, tmp_path / f"{name}.nc")
        return visit(es.report(tmp_path))

    return open_report


def cell(page, layer, dose):
    return page.locator(f'.cell[data-layer="{layer}"][data-dose="{dose}"]')


def texts(page, kind):
    return page.locator(f".reading .{kind} .text").all_text_contents()


def test_a_click_shows_the_cells_generations_beside_their_baselines(explore):
    scored = made_up.scored(made_up.sweep(layers=(8, 2, 5)))
    page = explore(scored=scored)
    expect(page.locator(".reading h5")).to_have_text("Layer 5, dose +0.4")

    cell(page, 2, -0.1).click()
    page.get_by_role("button", name="Show 4 more").click()
    assert texts(page, "steered") == [
        f"steered layer=2 prompt=prompt {i} alpha=0.1 sign=-1" for i in range(8)
    ]
    assert texts(page, "baseline") == [f"plain prompt=prompt {i}" for i in range(8)]
    change = (scored.score.sel(layer=2, alpha=0.1, sign=-1) - scored.baseline_score).mean().item()
    expect(page.locator(".summary")).to_contain_text(f"Change in score −{-change:.2f} (95% interval")
    expect(page.locator(".flag, .sampled")).to_have_count(0)

    cell(page, 8, 0.4).click()
    expect(page.locator(".steered .flag")).to_have_text(["incoherent"] * 4)
    expect(page.locator(".cell .broken")).to_have_count(1)
    expect(cell(page, 8, 0.4).locator(".broken")).to_be_visible()


def test_an_unscored_sweep_with_directions_and_samples(explore):
    page = explore(
        sweep=made_up.sweep(prompts=2, alphas=(0, 0.2), direction=["valence", "arousal"], sample=[0, 1])
    )
    assert page.locator(".map .dose").all_text_contents() == ["+0.2", "0", "−0.2", "Layer"]
    page.get_by_label("Direction").select_option("arousal")
    cell(page, 8, -0.2).click()
    items = [(prompt, sample) for sample in (0, 1) for prompt in (0, 1)]
    assert texts(page, "baseline") == [f"plain prompt=prompt {p} sample={s}" for p, s in items]
    assert texts(page, "steered") == [
        f"steered layer=8 prompt=prompt {p} alpha=0.2 sign=-1 direction=arousal sample={s}" for p, s in items
    ]
    expect(page.locator(".summary")).to_contain_text("Not scored")


def test_a_large_study_says_that_it_shows_a_sample(explore, monkeypatch):
    monkeypatch.setattr(explorer, "BUDGET_BYTES", 20_000)
    scored = made_up.scored(made_up.sweep(prompts=100))
    page = explore(scored=scored)
    (held,) = json.loads(page.locator("#generations script").text_content())
    assert 10_000 < len(json.dumps(held["text"])) < 20_000
    expect(page.locator(".sampled")).to_contain_text(f"the first {len(held['prompts'])} of each cell's 100")
    change = (scored.score.sel(layer=5, alpha=0.4, sign=1) - scored.baseline_score).mean().item()
    expect(page.locator(".summary")).to_contain_text(f"+{change:.2f}")


def test_each_sweep_of_a_study_can_be_chosen(explore):
    page = explore(**{"scored": made_up.scored(made_up.sweep()), "raw/sweep": made_up.sweep((1,), (10,))})
    page.get_by_label("Sweep").select_option("raw")
    assert texts(page, "steered")[0] == "steered layer=1 prompt=prompt 0 alpha=10 sign=1"


def test_effects_left_from_a_smaller_grid_are_not_used(explore):
    page = explore(
        scored=made_up.scored(made_up.sweep()), effects=es.effects(made_up.scored(made_up.sweep((2, 5))))
    )
    cell(page, 8, -0.4).click()
    expect(page.locator(".summary")).to_contain_text("Change in score −0.")
