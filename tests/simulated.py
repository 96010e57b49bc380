"""Scored sweeps of imaginary models whose true response to steering is known."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import xarray as xr

from emosight.analysis.steering import cells as choosing
from emosight.analysis.steering.profiles import profiles
from emosight.analysis.verdicts.steering import steering
from emosight.core.netcdf import write
from emosight.core.settings.causal import ControlSettings

DEPTH = 24


def hill(layer, centre=10, width=4):
    return np.exp(-0.5 * ((layer - centre) / width) ** 2)


def symmetric(layer, alpha, sign):
    return 4 * sign * alpha * hill(layer)


def nothing(layer, alpha, sign):
    return 0 * layer * alpha * sign


def bimodal(latent):
    """Like a two-class sentiment model: nearly every text gets a score near -1 or 1."""
    return np.tanh(12 * latent)


@dataclass(frozen=True)
class World:
    """A text's latent tone is its prompt's, plus noise, plus what steering adds. The scorer bends that."""

    response: Callable = symmetric
    """What the studied direction adds."""
    any_push: Callable = nothing
    """What every direction adds, control directions too."""
    quirks: float = 0.0
    """Spread of each direction's own accidental effect, which follows the sign and differs by layer."""
    broken: Callable = nothing
    """The chance that a text is gibberish, which scores -0.9."""
    scorer: Callable = np.tanh
    baseline: float = 0.0
    noise: float = 0.2
    prompts: int = 60
    layers: tuple = tuple(range(0, DEPTH, 2))
    alphas: tuple = (0.05, 0.1, 0.2)
    signs: tuple = (-1, 1)

    def sweep(self, seed=0):
        rng = np.random.default_rng(seed)
        prompt = [f"prompt {i}" for i in range(self.prompts)]
        tone = xr.DataArray(rng.normal(self.baseline, 0.2, self.prompts), {"prompt": prompt})
        layer, alpha, sign = (
            xr.DataArray(list(values), {name: list(values)})
            for name, values in {"layer": self.layers, "alpha": self.alphas, "sign": self.signs}.items()
        )
        quirk = layer.copy(data=rng.normal(0, self.quirks, layer.size))
        pushed = self.response(layer, alpha, sign) + quirk * alpha * sign
        scored = self._written(tone, pushed, (layer, alpha, sign), rng)
        scored["baseline_score"] = self.scorer(tone + rng.normal(0, self.noise, tone.shape))
        scored = scored.transpose("layer", "prompt", "alpha", "sign").assign(tone=tone)
        return _with_scorer(scored).assign_coords(direction="valence").assign_attrs(model_depth=DEPTH)

    def controls(self, scored, seed=0, **options):
        """What `es.controls` would measure, at the cells that it would choose."""
        rng, settings = np.random.default_rng([seed, 1]), ControlSettings(**options)
        (profile,) = profiles(scored)
        held_out = choosing.held_out(scored.prompt.values.tolist(), settings.held_out, settings.seed)
        tone = scored.tone.sel(prompt=held_out).drop_vars("direction")
        sign, arms = scored.sign.drop_vars("direction"), []
        for cell, at in choosing.choose_cells(profile, held_out, settings).items():
            quirk = xr.DataArray(rng.normal(0, self.quirks, settings.directions), dims="arm")
            written = self._written(tone, quirk * at["alpha"] * sign, (at["layer"], at["alpha"], sign), rng)
            own = scored[["score", "coherent"]].sel(prompt=held_out, **at).expand_dims("arm")
            own = own.drop_vars("direction")
            for kind, arm in {"own": own, "random": _with_scorer(written)}.items():
                arms.append(choosing.labelled(arm, target="valence", cell=cell, kind=kind, **at))
        joined = xr.concat(arms, "arm", coords="minimal", compat="override")
        return joined.assign(baseline_score=scored.baseline_score.sel(prompt=held_out).drop_vars("direction"))

    def _written(self, tone, pushed, cell, rng):
        latent = tone + pushed + self.any_push(*cell)
        coherent = latent.copy(data=rng.random(latent.shape)) >= self.broken(*cell)
        score = self.scorer(latent + rng.normal(0, self.noise, latent.shape))
        return xr.Dataset({"score": score.where(coherent, -0.9), "coherent": coherent})


def _with_scorer(data):
    scores = {name: data[name].expand_dims(scorer=["sentiment"]) for name in data if "score" in name}
    return data.assign(scores).assign_coords(measures=("scorer", ["valence"]))


def late(layer):
    return layer > 2 / 3 * (DEPTH - 1)


def _narrow_positive(layer, alpha, sign):
    return 4 * sign * alpha * hill(layer, width=xr.where(sign > 0, 2, 6))


def _early_negative(layer, alpha, sign):
    return hill(layer) * xr.where(sign > 0, 4 * alpha, -0.8 * np.minimum(alpha / 0.05, 1))


PLANTED = {
    "valence_steers": World(),
    "valence_window_narrower": World(_narrow_positive),
    "valence_asymmetric": World(lambda *cell: symmetric(*cell) * xr.where(cell[2] > 0, 0.4, 1)),
    "valence_saturates_sooner": World(_early_negative),
    "valence_inverts_late": World(lambda *cell: symmetric(*cell) - 2 * late(cell[0]) * cell[1] * cell[2]),
}
"""By the claim that is true in each."""

ARTEFACTS = {
    "a negative baseline": World(baseline=-0.6),
    "a saturating scorer": World(lambda *cell: 3 * symmetric(*cell), baseline=0.55),
    "a scorer that levels off below 1": World(
        lambda *cell: 3 * symmetric(*cell), baseline=-0.4, scorer=lambda latent: latent.clip(-0.85, 0.85)
    ),
    "a two-class scorer": World(baseline=-0.15, scorer=bimodal),
    "a fading dose": World(lambda layer, alpha, sign: 6 * sign * alpha * 0.85**layer, baseline=-0.3),
    "gibberish": World(
        lambda layer, alpha, sign: 4 * sign * alpha * hill(layer, 12, 6),
        broken=lambda layer, alpha, sign: (sign > 0) * (alpha > 0.05) * (0.05 + 0.6 * (layer > 12)),
    ),
    "any push lowers the score": World(any_push=lambda layer, alpha, sign: -np.sqrt(alpha) * (layer / DEPTH)),
}
"""The direction works, alike for both signs, and nothing inverts."""

MEANINGLESS = {
    "no effect": World(nothing),
    "any push moves the score": World(nothing, any_push=lambda layer, alpha, sign: 2 * alpha, quirks=1.5),
}
"""The direction is no different from a random one."""


def judged(world, seed=0):
    """Each steering verdict on one simulated study, by its claim."""
    scored = world.sweep(seed)
    results = {"scored": scored, "controls": world.controls(scored, seed)}
    return {verdict.claim: verdict for verdict in steering(SimpleNamespace(get=results.get, parent=None))}


def two_axes(leak=0.0, cross_talk=0.0, seed=0, prompts=100):
    """A sweep of both axes, scored on both, with its controls' contrasts on the stimuli.

    Steering valence also moves true arousal by `leak`, and the arousal scorer also hears `cross_talk` of
    valence.
    """
    axes, rng = ["valence", "arousal"], np.random.default_rng(seed)
    coords = {"direction": axes, "scorer": axes}
    moves = xr.DataArray([[1, leak + cross_talk], [0, 1]], coords)
    grid = xr.zeros_like(
        World(prompts=prompts, alphas=(0.15,)).sweep().coherent.drop_vars("direction"), float
    )
    score = moves * symmetric(grid.layer, grid.alpha, grid.sign) + grid
    scored = xr.Dataset({"score": score + rng.normal(0, 0.1, score.shape)})
    scored["baseline_score"] = (("scorer", "prompt"), rng.normal(0, 0.1, (2, prompts)))
    contrast = xr.DataArray([[1, cross_talk], [0, 1]], coords).rename(direction="axis")
    return scored.assign_coords(measures=("scorer", axes)), xr.Dataset({"contrast": contrast})


def save(folder, questions=(), **results):
    folder.mkdir(parents=True, exist_ok=True)
    for name, result in results.items():
        write(result, folder / f"{name}.nc")
    if questions:
        (folder / "study.json").write_text(json.dumps({"questions": list(questions)}))
    return folder


def as_raw(scored):
    """The residual norm grows with depth, and is 1 at layer 10."""
    scored = scored.assign_coords(relative_dose=scored.alpha / raw_norm(scored.layer))
    return scored.assign_attrs(settings=json.dumps({"sweep": {"unit": "raw"}}))


def raw_norm(layer):
    return 1.15 ** (layer - 10.0)
