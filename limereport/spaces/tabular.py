"""Rows of a table, explained by rules or by slopes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limereport.arrays import Bools, Floats, Ints, ratio, take
from limereport.encoding.prepared import Feature, Prepared
from limereport.results.subject import Wording
from limereport.settings import Settings
from limereport.spaces.base import HIDDEN, Components, Space, StockRun
from limereport.spaces.perturbations import TabularNeighbourhood
from limereport.spaces.population import BACKGROUND_ROWS, Population, differs, fit_population
from limereport.spaces.rows import Rows, describe_rows
from limereport.spaces.rules import rule_labels
from limereport.spaces.scorer import Scorer
from limereport.workers import Resident

_RULE_WEIGHT = (
    "A rule’s weight is how much higher the output is when the rule holds than when it does not."
)
_SLOPE_WEIGHT = (
    "A number’s weight is the change in the output for one standard deviation more of it. A "
    "category’s is how much higher the output is with it than without."
)


def _wording(settings: Settings, background_rows: int) -> Wording:
    drawn = "about the row’s own value" if settings.around_row else "as in the training data"
    wording = Wording(
        kind="table",
        component="feature",
        perturbation=f"altered copies of the row, each feature drawn on its own {drawn}",
        weight=_SLOPE_WEIGHT if settings.slopes else _RULE_WEIGHT,
        baseline=f"the average output on {background_rows} training rows",
    )
    if settings.around_row:
        return wording
    closer_fit = "--around-row" if settings.slopes else "--no-discretize"
    return wording.model_copy(update={"closer_fit": closer_fit})


class TabularSpace(Space):
    def __init__(
        self,
        population: Population,
        settings: Settings,
        rows: Rows,
        values: Floats,
        reference_outputs: Floats,
    ) -> None:
        self.population = population
        self.scorer = population.scorer
        self.settings = settings
        self.rows = rows
        self.values = values
        self.reference_outputs = reference_outputs
        self.inputs = {feature.name: feature.kind for feature in population.features}
        self.shared = not settings.around_row
        self.slots = values.shape[1]
        self.orders = BACKGROUND_ROWS
        self.kernel_width = settings.kernel_width or 0.75 * self.slots**0.5
        self.wording = _wording(settings, len(population.background_rows))
        self.codes = population.locate(values)
        self.is_slope = population.has_slope(values) & settings.slopes
        self.origin = np.where(self.is_slope, population.standardise(values), 1.0)
        share = [bins.frequency[c] for bins, c in zip(population.bins, self.codes.T, strict=True)]
        self.share = np.stack(share, axis=1)

    def subset(self, rows: Ints, **changes: object) -> "TabularSpace":
        """Some of the rows, under other settings."""
        return TabularSpace(
            self.population,
            self.settings.model_copy(update=changes),
            take(self.rows, rows),
            self.values[rows],
            self.reference_outputs,
        )

    def moved_to(self, values: Floats) -> "TabularSpace":
        """The same rows and predictions, at values so near that the model need not be asked."""
        return TabularSpace(
            self.population, self.settings, self.rows, values, self.reference_outputs
        )

    def neighbourhood(
        self, rng: np.random.Generator, samples: int, row: int | None
    ) -> TabularNeighbourhood:
        population, centre = self.population, self.population.mean
        if row is not None:
            centre = np.where(self.is_slope[row], self.values[row], centre)
        if self.settings.slopes:
            values = population.draw_normal(rng, samples, centre)
            offsets = population.offsets(values, centre)
        else:
            values, offsets = population.draw_by_bins(rng, samples), np.empty((samples, 0))
        return TabularNeighbourhood(
            space=self,
            values=values,
            outputs=population.predict(values),
            codes=population.locate(values).T,
            centre=population.standardise(centre),
            offsets=np.ascontiguousarray(offsets.T, dtype=np.float32),
        )

    def game(self, rows: Ints) -> "TabularGame":
        baseline = self.reference_outputs[self.population.background_rows]
        outputs = np.broadcast_to(baseline, (len(rows), *baseline.shape))
        return TabularGame(self.population, self.values[rows], outputs)

    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun:
        from limereport.spaces.tabular_stock import explain_with_stock_lime

        return explain_with_stock_lime(self, row, rng)

    @cached_property
    def components(self) -> Components:  # type: ignore[override]
        population, settings = self.population, self.settings
        labels: list[str] = []
        rule = np.empty((len(self.rows), self.slots), np.int32)
        value = np.empty(self.values.shape, object)
        for slot, (feature, bins) in enumerate(
            zip(population.features, population.bins, strict=True)
        ):
            column = self.values[:, slot]
            own = [*rule_labels(feature, bins, column), feature.name]
            hidden = feature.name in settings.redact
            if hidden:
                own[:-1] = [f"{feature.name} {HIDDEN}"] * (len(own) - 1)
            code = np.where(self.is_slope[:, slot], len(own) - 1, self.codes[:, slot].astype(int))
            rule[:, slot] = len(labels) + code
            labels += own
            value[:, slot] = HIDDEN if hidden or settings.redact_values else _show(feature, column)
        return Components(
            feature_names=tuple(feature.name for feature in population.features),
            rule_labels=tuple(labels),
            feature=np.broadcast_to(np.arange(self.slots), rule.shape),
            rule=rule,
            value=value,
            leverage=self._leverage(),
            is_slope=self.is_slope,
        )

    def _leverage(self) -> Floats:
        population, background = self.population, self.population.background
        share = [
            np.bincount(theirs, minlength=len(bins.frequency))[ours] / len(background)
            for bins, theirs, ours in zip(
                population.bins, population.locate(background).T, self.codes.T, strict=True
            )
        ]
        present = population.has_slope(background).sum(axis=0)
        centre = ratio(population.standardise(background).sum(axis=0), present, 0.0)
        return np.where(self.is_slope, self.origin - centre, 1 - np.stack(share, axis=1))


def tabular_space(
    prepared: Prepared, numbers: Ints, settings: Settings, scorer: Resident[Scorer]
) -> TabularSpace:
    population = fit_population(prepared, settings, scorer)
    values = prepared.data[numbers][:, population.columns]
    reference_outputs = population.predict(population.reference)
    rows = describe_rows(
        prepared.model, settings, numbers, population.predict(values), reference_outputs
    )
    return TabularSpace(population, settings, rows, values, reference_outputs)


def _show(feature: Feature, column: Floats) -> list[str]:
    distinct, position = np.unique(column, return_inverse=True)
    shown = [feature.show(value) for value in distinct]
    return [shown[index] for index in position]


@dataclass(frozen=True)
class TabularGame:
    population: Population
    values: Floats
    reference_outputs: Floats

    @property
    def differs(self) -> Bools:
        return differs(self.population.background, self.values[:, None])

    def play(self, rows: Ints, references: Ints, kept: Bools) -> Floats:
        mixed = np.where(kept, self.values[rows], self.population.background[references])
        return self.population.predict(mixed)
