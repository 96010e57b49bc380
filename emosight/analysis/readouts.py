"""Linear readouts: ridge regression from a text's mean activation to its rating."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from emosight.analysis.fitting.activations import read_layer, stimuli_of, threads_for, usable
from emosight.analysis.fitting.folds import groups_of
from emosight.analysis.fitting.held_out import correlation
from emosight.analysis.fitting.targets import Target, read_targets
from emosight.analysis.probes.kinds import Split
from emosight.analysis.probes.task import Task, with_interval
from emosight.core.errors import EmosightError, suggestion
from emosight.core.inputs.cells import tidy
from emosight.core.progress import progress
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.monitoring import ReadoutSettings
from emosight.core.settings.representation import ProbeSettings

PENALTIES = 10.0 ** np.arange(-3, 2.1, 0.25)
"""As multiples of the number of features, which are standardised."""
FEWEST_TESTED = 3


@takes(ReadoutSettings)
def fit_readout(acts: xr.Dataset, **options: Any) -> xr.Dataset:
    """For each target, the `layer`, `weight` and `bias` that give a text's rating from its mean activation.

    The layer and the penalty are those with the least squared error over grouped folds.
    """
    settings = ReadoutSettings.parse(options)
    acts = usable(acts, "mean")
    fits = plan_readout(stimuli_of(acts), settings)
    with threads_for(acts), progress("Fitting the readout", acts.sizes["layer"], "layers") as bar:
        for position in range(acts.sizes["layer"]):
            layer = read_layer(acts, position)
            for fit in fits:
                fit.try_layer(layer)
            bar.update()
        found = xr.concat([fit.summary(acts) for fit in fits], "target", data_vars="all")
    result = found.assign_coords(target=[fit.target.name for fit in fits], tried_layer=acts["layer"].values)
    return stamp(result, "readout", acts.attrs, readout=settings.model_dump())


def plan_readout(stimuli: pd.DataFrame, settings: ReadoutSettings) -> list["_Fit"]:
    """Refuses stimuli that no readout can be fitted to."""
    splits = stimuli.get("split", pd.Series("", stimuli.index)).map(tidy)
    tested = (splits == tidy(settings.test_split)).to_numpy() & ("split" in stimuli)
    if not tested.any() and settings.test_split not in ("", ReadoutSettings.parse({}).test_split):
        known = suggestion(settings.test_split, splits.unique()) if "split" in stimuli else "There is none."
        raise EmosightError(f"No text has {settings.test_split!r} in the column 'split'. {known}")
    return [_Fit(target, tested, stimuli, settings) for target in read_targets(stimuli, settings)]


class _Fit:
    """One target's search over layers and penalties."""

    def __init__(
        self, target: Target, tested: np.ndarray, stimuli: pd.DataFrame, settings: ReadoutSettings
    ) -> None:
        self.target, self.tested = target, tested & np.isfinite(target.values)
        training = replace(target, values=np.where(tested, np.nan, target.values))
        if np.isnan(training.values).all():
            raise EmosightError(
                f"Every text with a {target.name} is in the split {settings.test_split!r}: none is left to fit."
            )
        folds = ProbeSettings(folds=settings.folds, seed=settings.seed, permutations=0)
        self.task = Task.of(training, True, stimuli, folds)
        self.groups = groups_of(stimuli)
        self.predicted: list[np.ndarray] = []
        self.penalties: list[float] = []

    def try_layer(self, layer: np.ndarray) -> None:
        """Keep the out-of-fold predictions at this layer's best penalty."""
        task, penalties = self.task, PENALTIES * layer.shape[1]
        predicted = np.empty((len(penalties), len(task.rows)))
        for held in task.held_out:
            basis = Split(layer[task.rows[~held]], layer[task.rows[held]], task.seed).basis
            ratings = task.labels[~held]
            weights = (ratings - ratings.mean()) @ basis.train / (basis.squares + penalties[:, None])
            predicted[:, held] = weights @ basis.test.T + ratings.mean()
        best = _error(predicted, task.labels).argmin()
        self.predicted.append(predicted[best])
        self.penalties.append(penalties[best])

    def summary(self, acts: xr.Dataset) -> xr.Dataset:
        task, ratings, predicted = self.task, self.target.values, np.array(self.predicted)
        errors = _error(predicted, task.labels)
        best = int(errors.argmin())
        layer = read_layer(acts, best).astype(np.float64)
        scaler = StandardScaler().fit(layer[task.rows])
        ridge = Ridge(self.penalties[best]).fit(scaler.transform(layer[task.rows]), task.labels)
        weight = ridge.coef_ / scaler.scale_
        bias = ridge.intercept_ - weight @ scaler.mean_

        held_out = np.where(self.tested, layer @ weight + bias, np.nan)
        held_out[task.rows] = predicted[best]
        scores = with_interval(correlation(predicted, task.labels, task.groups), True)
        midpoint = self.target.midpoint
        return xr.Dataset(
            {
                "layer": acts["layer"].values[best],
                "penalty": self.penalties[best],
                "weight": ("hidden", weight.astype(np.float32)),
                "bias": bias,
                "centre": task.labels.mean() if midpoint is None else float(midpoint),
                "spread": task.labels.std(),
                **{n: ("tried_layer", v) for n, v in zip(("score", "low", "high"), scores, strict=True)},
                "error": ("tried_layer", errors),
                **self._test(held_out[self.tested], ratings[self.tested]),
                "prediction": ("stimulus", held_out),
                "rating": ("stimulus", ratings),
                "tested": ("stimulus", self.tested),
            }
        )

    def _test(self, predicted: np.ndarray, ratings: np.ndarray) -> dict[str, float]:
        names = ("test_score", "test_low", "test_high", "test_error")
        if len(ratings) < FEWEST_TESTED:
            return dict.fromkeys(names, np.nan)
        # One fit made all these predictions, so they lack the dependence that folds have.
        found = replace(correlation(predicted, ratings, self.groups[self.tested]), inflation=1.0)
        return dict(
            zip(names, map(float, (*with_interval(found, True), _error(predicted, ratings))), strict=True)
        )


def accuracy_rows(readout: xr.Dataset) -> pd.DataFrame:
    """A row for each target: its layer, and Pearson's r there in the folds and on any test split."""
    chosen = readout[["score", "low", "high"]].sel(tried_layer=readout["layer"], drop=True)
    columns = readout[["layer", "test_score", "test_low", "test_high"]].assign(chosen.reset_coords(drop=True))
    order = ["layer", "score", "low", "high", "test_score", "test_low", "test_high"]
    return columns.to_dataframe()[order].dropna(axis="columns", how="all").reset_index()


def _error(predicted: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    return np.sqrt(((predicted - ratings) ** 2).mean(axis=-1))
