"""Rows of a table, explained by rules or by slopes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints, evenly, ratio, take
from limereport.encoding.prepared import Feature, Prepared
from limereport.execution.workers import Resident, Workers
from limereport.options.settings import Settings
from limereport.results.rules import Rule
from limereport.results.subject import NoReplica
from limereport.spaces.base import Components, Design, Space, StockRun
from limereport.spaces.bins import bin_rules
from limereport.spaces.population import Population, fit_population
from limereport.spaces.reference import Reference, build_reference
from limereport.spaces.replacements import Replacements
from limereport.spaces.replica import Replacing, Replica, replicate
from limereport.spaces.rows import RowDescriber, Rows
from limereport.spaces.scorer import Scorer
from limereport.spaces.stock_table import TableRow, run_stock_lime

# In standard deviations. No perturbation has weight from here, and squares do not yet overflow.
_FARTHEST = 1e12
_SHAP_INPUTS_PER_CELL = 100  # about as many as a replica's first permutations hold
# From this many rows × slots × runs × samples, compiled loops repay the time to load numba.
_LARGE = 100_000_000
_RUNS_OF_THE_DIAGNOSES = 60  # about as many as their model calls would make
# In standard deviations. Under a narrower kernel, a slope would rest on one cell of the grid.
_NARROWEST_SLOPE = 0.3

# When a model's replica is used: if there is enough work to repay its set-up, always, or never.
ReplicaUse = Literal["auto", "always", "never"]


@dataclass(frozen=True)
class PreparedReplacements:
    """Values to put in a row's place, with the replica's quick way of scoring them."""

    replacements: Replacements
    by_replica: Resident[Replacing] | None


@dataclass(frozen=True)
class Background:
    """What all analyses of one table and model share, whatever their rows and LIME's settings."""

    population: Population
    reference: Reference
    describer: RowDescriber
    sample_outputs: Floats  # of `population.sample`, on the scale that is explained
    replica: Resident[Replica] | None  # gives the model's outputs more quickly than it does
    why_no_replica: NoReplica | None
    grid_points: PreparedReplacements
    reference_codes: Any  # the reference rows, as the replica takes them
    has_cheap_permutations: bool  # whether SHAP gets as many as a replica can afford
    is_large: bool  # whether LIME's compiled loops repay the time that numba takes to load

    @cached_property
    def bin_shares(self) -> list[Floats]:
        """For each feature, the share of the reference rows in each of LIME's bins."""
        values = self.reference.values
        return [
            np.bincount(bins.locate(column), minlength=len(bins.frequency)) / len(values)
            for bins, column in zip(self.population.bins, values.T, strict=True)
        ]

    @cached_property
    def grid_bins(self) -> Ints:
        """(points,): LIME's bin for each point of the grid."""
        grid = self.reference.grid
        pairs = zip(self.population.bins, np.split(grid.value, grid.starts[1:]), strict=True)
        return np.concatenate([bins.locate(values) for bins, values in pairs])


class TabularSpace(Space):
    """Some rows of a table. `values` is (rows, slots), with a slot for each varying feature."""

    kind = "table"
    has_columns = True

    def __init__(
        self,
        background: Background,
        settings: Settings,
        rows: Rows,
        values: Floats,
        codes: Ints | None = None,
    ) -> None:
        self.background = background
        self.population = population = background.population
        self.reference = background.reference
        self.sample_outputs = background.sample_outputs
        self.grid = background.reference.grid
        self.scorer = population.scorer
        self.settings = settings
        self.rows = rows
        self.values = values
        self.inputs = {feature.name: feature.kind for feature in population.features}
        self.shared = not settings.around_row
        self.slots = values.shape[1]
        self.kernel_width = settings.kernel_width or 0.75 * self.slots**0.5
        if codes is not None:
            self.codes = codes

    @cached_property
    def codes(self) -> Ints:
        """(rows, slots): the bin that each value is in."""
        return self.population.locate(self.values)

    @cached_property
    def is_slope(self) -> Bools:
        return self.population.has_slope(self.values) & self.settings.slopes

    @cached_property
    def origin(self) -> Floats:
        """(rows, slots): the row as its surrogate sees it."""
        return np.where(self.is_slope, self.population.standardise(self.values), 1.0)

    @property
    def reference_count(self) -> int:
        return len(self.reference.values)

    @property
    def replica_status(self) -> Literal["used"] | NoReplica:
        return self.background.why_no_replica or "used"

    @property
    def training_shares(self) -> Floats:
        return self.reference.training_shares

    @cached_property
    def share(self) -> Floats:
        """(rows, slots): the share of the perturbations that fall in the row's bin."""
        pairs = zip(self.population.bins, self.codes.T, strict=True)
        return np.stack([bins.frequency[codes] for bins, codes in pairs], axis=1)

    def subset(self, rows: Ints, **changes: object) -> "TabularSpace":
        """Return some of the rows, under other settings."""
        settings = self.settings.model_copy(update=changes)
        chosen = take(self.rows, rows), self.values[rows], self.codes[rows]
        return TabularSpace(self.background, settings, *chosen)

    def with_rows(self, rows: Rows, values: Floats) -> "TabularSpace":
        """Return other rows, under the same settings."""
        return TabularSpace(self.background, self.settings, rows, values)

    def without_replica(self) -> "TabularSpace":
        background = replace(self.background, replica=None, why_no_replica="differs")
        return TabularSpace(background, self.settings, self.rows, self.values)

    def predict(self, values: Floats) -> Floats:
        """Return the (inputs, outputs) outputs of altered rows, on the scale that is explained."""
        if replica := self.background.replica:
            return replica.value.predict(values)
        return self.rows.scale.apply(self.population.predict(values))

    def prepare_replacements(
        self, columns: Sequence[Ints], points: Sequence[Floats]
    ) -> PreparedReplacements:
        """Prepare to put each line of `points[i]` in the slots `columns[i]`."""
        replica = self.background.replica if columns else None
        by_replica = Resident(replica.value.replacing(columns, points)) if replica else None
        return PreparedReplacements(Replacements.of(columns, points), by_replica)

    def changes(self, points: PreparedReplacements, rows: Ints) -> Floats:
        """(rows, points): how far each point moves each row's output."""
        values, output = self.values[rows], self.rows.explained[rows]
        if points.by_replica and self.background.replica:
            return points.by_replica.value(values, output)
        return points.replacements.changes(self.predict, values, output, self.rows.scaled[rows])

    def neighbourhood(
        self, rng: np.random.Generator, samples: int, row: int | None
    ) -> "TabularNeighbourhood":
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
            outputs=self.predict(values),
            codes=population.locate(values).T,
            centre=population.standardise(centre),
            offsets=np.ascontiguousarray(offsets.T, dtype=np.float32),
        )

    def curves(self, rows: Ints) -> Floats:
        return self.changes(self.background.grid_points, rows)

    def weight_coefficients(self, rows: Ints) -> Floats:
        """A rule's weight is the step from the other bins, and a slope's is the local gradient."""
        grid = self.grid
        outside = grid.share * (self.background.grid_bins != self.codes[rows][:, grid.slot])
        of_rules = -ratio(outside, grid.by_slot(outside)[:, grid.slot], 0.0)
        is_slope = self.is_slope[rows][:, grid.slot]
        if not is_slope.any():
            return of_rules
        place = self.grid_in_deviations
        precision = min(self.kernel_width**-2 + self.settings.around_row, _NARROWEST_SLOPE**-2)
        # A row far outside the reference rows takes the slope at their edge.
        away = np.minimum(np.abs(place - self.origin[rows][:, grid.slot]) * precision**0.5, 30)
        weight = grid.share * grid.ordered * np.exp(-(away**2) / 2)
        middle = ratio(grid.by_slot(weight * place), grid.by_slot(weight), 0.0)
        offset = place - middle[:, grid.slot]
        of_slopes = ratio(weight * offset, grid.by_slot(weight * offset**2)[:, grid.slot], 0.0)
        return np.where(
            is_slope & (grid.by_slot(grid.ordered * 1) > 1)[grid.slot],
            of_slopes,
            of_rules * ~is_slope,
        )

    @cached_property
    def grid_in_deviations(self) -> Floats:
        """(points,): standard deviations from the training mean, or 0 if it is not a number."""
        population, grid = self.population, self.grid
        offsets = np.where(grid.ordered, grid.value - population.mean[grid.slot], 0)
        return ratio(offsets, population.spread[grid.slot], 0.0)

    def reference_outputs(self, row: int) -> Floats:
        return self.reference.outputs[:, self.rows.explained[row]]

    def mixed_outputs(self, rows: Ints, references: Ints, kept: Bools) -> Floats:
        """Return each row's explained output, with its reference's values where not `kept`."""
        mixed = np.where(kept, self.values[rows], self.reference.values[references])
        return self.predict(mixed)[np.arange(len(rows)), self.rows.explained[rows]]

    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun:
        facts = self.values[row], self.codes[row], self.is_slope[row], self.origin[row]
        given = TableRow(*facts, explained=partial(self._explained_output, row))
        return run_stock_lime(given, self.population, self.settings, self.kernel_width, rng)

    def ask_model(self, row: int, references: Ints, kept: Bools) -> Floats:
        mixed = np.where(kept, self.values[row], self.reference.values[references])
        return self._explained_output(row, self.population.predict(mixed))

    def _explained_output(self, row: int, outputs: Floats) -> Floats:
        return self.rows.scale.apply(outputs[:, self.rows.explained[row]])

    def references_along(self, slot: int, most: int) -> Ints:
        order = np.argsort(self.reference.values[:, slot], kind="stable")
        return order[evenly(len(order), most)]

    @cached_property
    def components(self) -> Components:
        population = self.population
        rules: list[Rule] = []
        rule = np.empty((len(self.rows), self.slots), np.int32)
        value = np.empty(self.values.shape, object)
        for slot, (feature, bins) in enumerate(
            zip(population.features, population.bins, strict=True)
        ):
            column = self.values[:, slot]
            of_feature = [*bin_rules(feature, bins, column), Rule.plain(feature.name, "name")]
            code = np.where(
                self.is_slope[:, slot], len(of_feature) - 1, self.codes[:, slot].astype(int)
            )
            rule[:, slot] = len(rules) + code
            rules += of_feature
            value[:, slot] = _show(feature, column)
        return Components(
            feature_names=tuple(feature.name for feature in population.features),
            rules=tuple(rules),
            feature=np.broadcast_to(np.arange(self.slots), rule.shape),
            rule=rule,
            value=value,
            contribution_per_weight=self.contribution_per_weight,
            is_slope=self.is_slope,
        )

    @cached_property
    def contribution_per_weight(self) -> Floats:
        """A slope's distance from the reference mean, or the share of references outside a rule."""
        outside = [
            1 - share[codes]
            for share, codes in zip(self.background.bin_shares, self.codes.T, strict=True)
        ]
        return np.where(self.is_slope, self.origin - self.reference.centre, np.transpose(outside))


@contextmanager
def tabular_space(
    prepared: Prepared,
    numbers: Ints,
    settings: Settings,
    scorer: Resident[Scorer],
    workers: Workers,
    replica_use: ReplicaUse,
) -> Iterator[TabularSpace]:
    """Open the space of the data's rows `numbers`, with a replica of the model if it has one."""
    population = fit_population(prepared, settings, scorer)
    values = prepared.data[numbers][:, population.columns]
    # Real rows always go to the model itself.
    train_outputs = prepared.outputs_of(population.train_rows, train=True)
    describer = RowDescriber.fit(prepared.model, settings, train_outputs)
    rows = describer.describe_data(prepared, numbers)
    reference = build_reference(prepared, population, describer, settings)
    slots = np.arange(len(population.features))
    columns = list(slots[:, None])
    points = [reference.grid.value[reference.grid.slot == slot, None] for slot in slots]
    runs = settings.runs * (len(values) if settings.around_row else 1)
    runs += 0 if settings.quick or not settings.rows else _RUNS_OF_THE_DIAGNOSES
    inputs = runs * settings.samples + _SHAP_INPUTS_PER_CELL * values.size
    found: Replica | NoReplica = "differs"
    if replica_use != "never":
        found = replicate(
            prepared,
            settings,
            population.columns,
            rows=numbers,
            train_rows=population.train_rows,
            columns=columns,
            points=points,
            inputs=np.inf if replica_use == "always" else inputs,
        )
    replica = found if isinstance(found, Replica) else None
    if replica and describer.scale.is_log_odds:
        replica = replica.followed_by(describer.scale.apply)
    with (
        workers.share(replica) if replica else nullcontext() as shared,
        workers.share(replica.replacing(columns, points))
        if replica
        else nullcontext() as replacing,
    ):
        background = Background(
            population=population,
            reference=reference,
            describer=describer,
            sample_outputs=describer.scale.apply(train_outputs[population.sample_rows]),
            replica=shared,
            why_no_replica=found if isinstance(found, str) else None,
            grid_points=PreparedReplacements(Replacements.of(columns, points), replacing),
            reference_codes=replica.codes(reference.values) if replica else None,
            # A row gets the same values however many are analysed, and with or without numba.
            has_cheap_permutations=bool(replica) or found in ("few_inputs", "no_compiler"),
            is_large=values.size * settings.runs * settings.samples >= _LARGE,
        )
        yield TabularSpace(background, settings, rows, values)


def _show(feature: Feature, column: Floats) -> list[str]:
    distinct, position = np.unique(column, return_inverse=True)
    shown = [feature.show(value) for value in distinct]
    return [shown[index] for index in position]


@dataclass(frozen=True)
class TabularNeighbourhood:
    """One run's perturbations of a table, and what they look like from each row."""

    space: "TabularSpace"
    values: Floats  # (samples, features)
    outputs: Floats
    codes: Ints  # (features, samples): the bins
    centre: Floats  # (features,): what slopes were drawn about, in standard deviations
    offsets: Floats  # (features, samples): from the centre, NaN if missing; empty with rules

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join runs into one. The raw values are dropped: they are large, and no fit reads them."""
        outputs = np.concatenate([part.outputs for part in parts])
        return replace(
            parts[0],
            values=np.empty((len(outputs), 0)),
            outputs=outputs,
            codes=np.hstack([part.codes for part in parts]),
            offsets=np.hstack([part.offsets for part in parts]),
        )

    def split(self, runs: int, samples: int) -> list[Self]:
        """Cut the start of one large draw into separate runs."""
        return [
            replace(
                self,
                values=self.values[cut],
                outputs=self.outputs[cut],
                codes=self.codes[:, cut],
                offsets=self.offsets[:, cut],
            )
            for cut in (slice(run * samples, (run + 1) * samples) for run in range(runs))
        ]

    def design(self, rows: Ints) -> Design:
        is_slope = self.space.is_slope[rows]
        if not is_slope.any():
            return self._rules(rows)
        if is_slope.all():
            return self._slopes(rows)
        rules, slopes = self._rules(rows), self._slopes(rows)
        return Design(
            np.concatenate([rules.series, slopes.series]),
            np.where(is_slope, len(rules.series) + slopes.choice, rules.choice),
            np.where(is_slope, slopes.origin, rules.origin),
            rules.squared_distance + slopes.squared_distance,
        )

    def _rules(self, rows: Ints) -> Design:
        """Return the rules' design, with a series for each bin that one of the rows is in."""
        space, codes = self.space, self.space.codes[rows]
        row, slot = np.nonzero(~space.is_slope[rows])
        bins = slot + space.slots * codes[row, slot].astype(np.intp)
        _, first, position = np.unique(bins, return_index=True, return_inverse=True)
        choice = np.zeros(codes.shape, np.intp)
        choice[row, slot] = position
        inside = self.codes[slot[first]] == codes[row[first], slot[first], None]
        series = inside.astype(np.float32)

        holds = np.zeros((len(rows), len(series)), np.float32)
        holds[row, position] = 1
        distance = holds @ series
        np.subtract(holds.sum(axis=1, keepdims=True), distance, out=distance)

        common = space.share[rows] > 0.5
        series[common[row[first], slot[first]]] -= 1
        return Design(series, choice, np.where(common, 0.0, 1.0), distance)

    def _slopes(self, rows: Ints) -> Design:
        """Return the slopes' design. A feature with missing values needs a series for each row."""
        space, origin = self.space, self.space.origin[rows] - self.centre
        slots = np.flatnonzero(space.is_slope[rows].any(axis=0))
        used = space.is_slope[rows][:, slots]
        place = np.clip(origin[:, slots], -_FARTHEST, _FARTHEST) * used
        series = self.offsets[slots]
        missing = np.isnan(series)
        series[missing] = 0
        incomplete = np.flatnonzero(missing.any(axis=1))
        # A missing value has no place on a slope. At the kernel's mean it does not tilt the line.
        stand_in = place[:, incomplete] / (1 + space.kernel_width**2)

        # (x − place)², multiplied out so that one product serves all rows.
        terms = np.vstack([series, series, missing[incomplete], np.ones(series.shape[1])])
        terms[: len(slots)] **= 2
        where_missing = stand_in * (stand_in - 2 * place[:, incomplete])
        factors = np.column_stack([used, -2 * place, where_missing, np.vecdot(place, place)])
        distance = np.maximum(factors @ terms, 0, dtype=np.float32)

        choice = np.zeros(origin.shape, np.intp)
        choice[:, slots] = np.arange(len(slots))
        if len(incomplete):
            filled = (
                series[incomplete] + stand_in[:, :, None].astype(np.float32) * missing[incomplete]
            )
            choice[:, slots[incomplete]] = len(series) + np.arange(stand_in.size).reshape(
                len(rows), -1
            )
            series = np.concatenate([series, *filled])
        return Design(series, choice, origin, distance)
