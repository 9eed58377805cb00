"""Synthetic twins: a history's clock and nodes, with pairs drawn from a relational event model."""

import math
from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nechain.history import edge_data
from nechain.history.content import Stored
from nechain.history.events import distinct
from nechain.history.history import History
from nechain.history.properties.ties import Ties, on_times, ties_of
from nechain.history.spans import Spans, chained, merged
from nechain.history.times import TimeGrid, Times, is_calendar, shifted, unit_seconds
from nechain.inference.explanation.explain import explain
from nechain.inference.explanation.observations import LEAST_EVENTS
from nechain.inference.explanation.rhythm import RHYTHM, find_rhythms
from nechain.inference.surrogates import fitting
from nechain.inference.surrogates.assembly import later_by, offsets_of
from nechain.inference.surrogates.calibration import calibrated
from nechain.inference.surrogates.kernel import Drawing, Hazard, Odds, Script
from nechain.inference.surrogates.template import Template
from nechain.models.adaptive.parts.pairs import ABSENT
from nechain.models.relational.covariates import ATTRIBUTE, GROUPS, Covariate, attribute_covariates
from nechain.models.relational.design import BASELINE, Coefficients
from nechain.models.relational.dissolution import PERSISTENCE
from nechain.models.relational.model import EventModel
from nechain.models.relational.sequence import (
    EVENT,
    INTERACT,
    EventSequence,
    Structure,
    event_sequence,
    presence_is_implied,
    without_departures,
)
from nechain.models.relational.statistics import empty_statistics, target_effects
from nechain.support.arrays import Codes, Flags, Floats, Ints, Records, records
from nechain.support.errors import InputError, ModelError, TooLargeError
from nechain.support.wording import counted, quoted

_MOST_EVENTS = 50_000_000
# With fewer interactions, chance alone gives a fitted mechanism a strength that shows in a twin. So
# only those that `explain` finds are fitted.
_FEW_EVENTS = 10_000
_DAY = 86_400


@dataclass(frozen=True)
class _Layer:
    """The model of a history's lasting ties, or of its contacts."""

    structure: Structure
    is_target: Flags
    scales: Floats
    template: Template
    odds: Odds
    hazard: Hazard
    # For each of the original's interactions: its event without its nodes, and its row of `data`.
    events: Records
    data_rows: Ints
    data: pl.DataFrame | None


@dataclass(frozen=True)
class TwinModel:
    """All that is needed to draw twins of one history."""

    layers: list[_Layer]
    switched_off: frozenset[str]
    # The original's times, whether events can happen at no others, and its sampling interval.
    times: Times
    is_panel: bool
    interval: Any
    # How much later, in the times' own unit, each further round of a longer twin starts.
    cycle: float
    # Nodes with one number are alike in all that the model knows of them.
    strata: Ints

    @classmethod
    def fitted(
        cls,
        history: History,
        model: EventModel | None,
        without: Collection[str],
        seed: int,
        executor: Executor | None,
    ) -> TwinModel:
        """Fit the event model to a history, or else take its coefficients from `model`."""
        ties = ties_of(history)
        count = sum(int((part.source != part.target).sum()) for part in _parts(ties))
        if count < LEAST_EVENTS:
            raise InputError(
                f"the history has {counted(count, 'interaction')} between two nodes, and a twin "
                f"takes at least {LEAST_EVENTS}; a shuffle takes any number"
            )
        parts = [_only(history, ties, part) for part in _parts(ties) if len(part.start)]
        parts.sort(key=lambda part: -part.events)
        sequences = [event_sequence(part, seed) for part in parts]
        known = _mechanisms(history, sequences)
        switched_off = _switched_off(without, known, sequences[0].structure)
        if model:
            model.check_suits(sequences[0].structure)
            if lacking := model.estimates.keys() - {BASELINE, *known}:
                raise ModelError(
                    f"the model needs {quoted(min(lacking))}, which this history lacks"
                )
        if model:
            known = [*model.estimates]
        elif count < _FEW_EVENTS:
            # With too few events after the first step to judge any mechanism, all are kept.
            with suppress(InputError):
                known = explain(history, seed=seed, executor=executor).present
        mechanisms = fitting.Mechanisms(frozenset(known), switched_off)
        layers = [
            _fitted_layer(history, part, sequence, model, mechanisms, seed, executor)
            for part, sequence in zip(parts, sequences, strict=True)
        ]
        kept = [
            covariate.levels
            for covariate in attribute_covariates(history.node_attributes)
            if covariate.mechanism in mechanisms.on and covariate.numbers is None
        ]
        alike = np.column_stack([*(layer.is_target for layer in layers), *kept])
        strata = np.unique(alike, axis=0, return_inverse=True)[1]
        is_panel = history.kind == "snapshots" or (
            layers[0].structure.lasting and ties.interval is None and not layers[0].hazard.length
        )
        cycle = _cycle(history, sequences[0])
        return cls(layers, switched_off, history.times, is_panel, ties.interval, cycle, strata)

    def draw(self, prototypes: Codes, span: Any, rng: np.random.Generator) -> Ties:
        """A twin in which node i is like the original's `prototypes[i]`, and lasts for `span`."""
        timetables = prototypes
        if any(name.startswith(ATTRIBUTE) for name in self.switched_off):
            # Quotas would show who has which value, so nodes swap them.
            swaps = np.empty(len(self.strata), np.int32)
            swaps[np.argsort(self.strata, kind="stable")] = np.lexsort(
                (rng.random(len(swaps)), self.strata)
            )
            timetables = swaps[prototypes]
        end = self.times[-1:] if span is None else shifted(self.times[:1], span)
        rounds = math.floor(offsets_of(end, self.times)[0] / self.cycle)
        events = sum(len(layer.events) for layer in self.layers) * len(prototypes) * (rounds + 1)
        if max(events // len(self.strata), rounds * len(self.times)) > _MOST_EVENTS:
            raise TooLargeError(f"a twin can have at most {_MOST_EVENTS:,} events or steps")
        drawn = []
        for layer in self.layers:
            template, hazard = self._adapted(layer, timetables, rounds, end, rng)
            drawn.append(_drawn_layer(layer, template, hazard, prototypes, rng))
        ties = _joined(drawn)
        if self.interval is None:
            return ties
        times = np.append(ties.times, shifted(ties.times[-1:], self.interval))
        return ties._replace(times=times, interval=self.interval)

    def _adapted(
        self, layer: _Layer, timetables: Codes, rounds: int, end: Times, rng: np.random.Generator
    ) -> tuple[Template, Hazard]:
        """A layer's template and baseline hazard for the nodes, the span and the rhythm wanted."""
        template, hazard = layer.template, layer.hazard
        template = template.until(int(np.searchsorted(template.times, self.times[-1], "right")))
        template = template.for_nodes(timetables, len(self.strata), rng)
        if rounds:
            unit, times = float(unit_seconds(self.times)), template.times
            shifts = np.arange(1, rounds + 1) * self.cycle
            later = [later_by(times, np.full(len(times), shift), times) for shift in shifts]
            # The ties of the first step were there already, and later rounds inherit their own.
            template = template.repeated(later, int(layer.structure.lasting), rng)
            cycle = self.cycle * unit / hazard.length if hazard.length else len(times)
            hazard = _repeated(hazard, cycle, rounds)
        template = template.until(int(np.searchsorted(template.times, end[0], "right")))
        if RHYTHM in self.switched_off and len(template.steps):
            template = self._without_rhythm(template, layer.structure.lasting, rng)
            ends = [0, -1]
            hazard = hazard._replace(knots=hazard.knots[ends], summed_odds=hazard.summed_odds[ends])
        return template, hazard

    def _without_rhythm(
        self, template: Template, lasting: bool, rng: np.random.Generator
    ) -> Template:
        """The slots at independent, uniform times. Ties that were there at the start stay."""
        times = template.times
        fixed = int(np.searchsorted(template.steps, 1)) if lasting else 0
        points = np.sort(rng.random(len(template.steps) - fixed))
        grid, span = TimeGrid.of(times), offsets_of(times, times)[-1]
        if self.is_panel or len(times) == 1:
            drawn = times[(lasting + points * (len(times) - lasting)).astype(np.int64)]
        elif grid.is_linear:
            spacing = grid.duration() if self.interval is None else self.interval
            step = float(np.asarray(spacing).astype(np.float64))
            offsets = np.floor(lasting + points * (round(span / step) + 1 - lasting)) * step
            drawn = np.minimum(later_by(times[:1], offsets, times), times[-1])
        else:
            drawn = times[0] + points * span
        slot_times = np.append(times[:1].repeat(fixed), drawn)
        return template.at_times(slot_times, times if self.is_panel else times[[0, -1]])


def _parts(ties: Ties) -> tuple[Spans, Spans]:
    return ties.lasting, ties.contacts


def _only(history: History, ties: Ties, part: Spans) -> History:
    """A history of just the lasting ties or just the contacts, over the same node codes."""
    none = part.take(np.zeros(0, np.int64))
    edges, contacts = (part, none) if part is ties.lasting else (none, part)
    table, data = edge_data.table_with_data(ties.nodes, edges, len(ties.times), contacts, ties.data)
    multigraph = history.multigraph or edge_data.has_parallel_types(
        edges, ties.data, history.directed
    )
    content = Stored(table, ties.times, history.labels, edge_data=data)
    return History(content, history.kind, history.directed, multigraph, lifetime=math.inf)


def _mechanisms(history: History, sequences: Sequence[EventSequence]) -> list[str]:
    structures = [sequence.structure for sequence in sequences]
    running = (effect.mechanism for each in structures for effect in target_effects(each).values())
    known = [RHYTHM, "activity", *dict.fromkeys(running)]
    known += [covariate.mechanism for covariate in attribute_covariates(history.node_attributes)]
    return known + [GROUPS] + [PERSISTENCE] * any(each.lasting for each in structures)


def _switched_off(names: Collection[str], known: list[str], structure: Structure) -> frozenset[str]:
    """The named mechanisms, and those that would bring them back under another name."""
    off = {*names}
    if unknown := off - {*known}:
        raise InputError(
            f"this history has no mechanism {quoted(min(unknown))}; it has {', '.join(known)}"
        )
    if any(name.startswith(ATTRIBUTE) for name in off):
        off.add(GROUPS)
    if not (structure.directed or structure.bipartite) and off & {"activity", "popularity"}:
        off |= {"activity", "popularity"}
    return frozenset(off)


def _fitted_layer(
    history: History,
    part: History,
    sequence: EventSequence,
    model: EventModel | None,
    mechanisms: fitting.Mechanisms,
    seed: int,
    executor: Executor | None,
) -> _Layer:
    nodes, edges, contacts = part.lifespans
    if presence_is_implied(nodes, edges):
        nodes = without_departures(nodes, len(part.times))
    # The sequence's rows of data are those of the net form.
    _, edges, contacts = part.net().lifespans
    spans = chained(edges, contacts._replace(end=contacts.start + 1))
    if model:
        covariates = model.covariates(history)
    else:
        covariates = attribute_covariates(history.node_attributes)
        # Groups would take over the work of an attribute that is switched off.
        is_free = not any(covariate.mechanism in mechanisms.off for covariate in covariates)
        covariates = [each for each in covariates if each.mechanism in mechanisms.fitted]
        if GROUPS in mechanisms.fitted and is_free:
            covariates += fitting.found_groups(sequence, seed)
    groups = np.zeros(history.nodes, np.int32)
    if GROUPS in mechanisms.on and covariates and covariates[-1].mechanism == GROUPS:
        groups = covariates[-1].levels
    template = Template.of(sequence, groups, nodes, spans.take(spans.source == spans.target))
    interval = ties_of(history).interval if sequence.structure.lasting else None
    hazard, of_hazard = fitting.fitted_hazard(
        replace(history, lifetime=interval or math.inf),
        sequence,
        covariates,
        mechanisms.on,
        model,
        seed,
    )
    events, rows = sequence.events[sequence.interactions()], sequence.ties.data_row
    events["source"] = events["target"] = ABSENT
    order = np.argsort(sequence.ties.start, kind="stable")

    def layer(coefficients: Coefficients, covariates: Sequence[Covariate]) -> _Layer:
        every = {**coefficients, **of_hazard}
        return _Layer(
            sequence.structure,
            sequence.is_target,
            np.array(model.time_scales) if model else sequence.time_scales(),
            template,
            fitting.odds_of(sequence, covariates, every, () if model else mechanisms.with_quotas),
            hazard,
            events,
            order[:0] if rows is None else rows[order],
            part.net().edge_data,
        )

    kept = [covariate for covariate in covariates if covariate.mechanism in mechanisms.on]
    if model:
        return layer(fitting.only(model.coefficients, mechanisms.on), kept)
    fit = fitting.fitted_choices(sequence, template, covariates, mechanisms, seed, executor)
    assert fit.moments
    everyone, rng = np.arange(history.nodes, dtype=np.int32), np.random.default_rng(seed)
    trial = _drawing(layer(fit.coefficients, covariates), template, hazard, everyone, rng)
    coefficients = fit.coefficients | calibrated(trial, fit.moments)
    return layer({effect: coefficients[effect] for effect in fit.switched_on}, kept)


def _cycle(history: History, sequence: EventSequence) -> float:
    """The span and one gap more, rounded up to whole days or weeks where those matter."""
    offsets, unit = offsets_of(history.times, history.times), float(unit_seconds(history.times))
    gaps = np.sort(np.diff(offsets))
    cycle = float(offsets[-1] + (gaps[len(gaps) // 2] if len(gaps) else 1))
    seconds = [
        rhythm.cycle.slot_seconds * len(rhythm.cycle.slot_names)
        for rhythm in find_rhythms(history, sequence)
    ]
    seconds += [_DAY] * bool(is_calendar(history.times) and cycle * unit > _DAY)
    whole = max(seconds, default=0) / unit
    return math.ceil(cycle / whole) * whole if whole else cycle


def _repeated(hazard: Hazard, cycle: float, rounds: int) -> Hazard:
    """The hazard with its baseline run again in each further round."""
    is_inside = hazard.knots < cycle
    knots, odds = hazard.knots[is_inside], np.diff(hazard.summed_odds) / np.diff(hazard.knots)
    odds = np.tile(np.append(odds, odds[-1])[is_inside], rounds + 1)
    knots = np.append(np.add.outer(np.arange(rounds + 1) * cycle, knots), (rounds + 1) * cycle)
    return hazard._replace(knots=knots, summed_odds=np.append(0, (odds * np.diff(knots)).cumsum()))


def _clocks(times: Times, hazard: Hazard) -> tuple[Floats, Floats]:
    """The time of each step as the statistics count it, and as the hazard does."""
    step_times = offsets_of(times, times) * float(unit_seconds(times))
    return step_times, step_times / hazard.length if hazard.length else np.arange(float(len(times)))


def _drawing(
    layer: _Layer, template: Template, hazard: Hazard, prototypes: Codes, rng: np.random.Generator
) -> Drawing:
    odds = layer.odds._replace(
        of_source_node=layer.odds.of_source_node[prototypes], classes=layer.odds.classes[prototypes]
    )
    alike = np.unique(odds.classes, axis=0, return_inverse=True)[1]
    template = template.with_debuts_mixed(alike, rng)
    step_times, clock = _clocks(template.times, hazard)
    script = _script(layer, template, step_times, clock, len(prototypes))
    state = empty_statistics(
        layer.structure,
        layer.is_target[prototypes],
        layer.scales,
        len(template.steps),
        int(rng.integers(2**63)),
    )
    return Drawing(state, script, template.quotas, odds, hazard._replace(step_times=step_times))


def _drawn_layer(
    layer: _Layer, template: Template, hazard: Hazard, prototypes: Codes, rng: np.random.Generator
) -> Ties:
    drawing, times = _drawing(layer, template, hazard, prototypes, rng), template.times
    script, ends = drawing.script, drawing.finish()
    clock, unit = _clocks(times, hazard)[1], float(unit_seconds(times))
    is_slot = script.events["action"] == INTERACT
    events, ends, steps = script.events[is_slot], ends[is_slot], template.steps
    rows = None if layer.data is None else layer.data_rows[template.originals]
    spans = Spans(events["source"].copy(), events["target"].copy(), steps, steps + 1, rows)
    is_drawn, none = (spans.source != ABSENT) & (spans.target != ABSENT), np.zeros(0, np.int64)
    spans, ends = spans.take(is_drawn), ends[is_drawn]
    if not layer.structure.lasting:
        contacts = chained(spans, template.loops)
        return Ties(times, template.presence, spans.take(none), contacts, layer.data)

    # A tie ends at the first step that is not before its end, or at a new time if that is later.
    end_steps = np.searchsorted(clock, ends - 1e-6)
    is_between = (end_steps < len(times)) & (np.append(clock, 0)[end_steps] > ends + 1e-6)
    durations = (ends - clock[spans.start])[is_between] * hazard.length / unit
    between = later_by(times[spans.start[is_between]], durations, times)
    every = distinct(np.concatenate([times, between]))
    spans, presence, loops = (
        on_times(part, times, every)
        for part in (spans._replace(end=end_steps), template.presence, template.loops)
    )
    spans.end[is_between] = np.searchsorted(every, between)
    return Ties(every, presence, chained(spans, loops), spans.take(none), layer.data)


def _script(
    layer: _Layer, template: Template, step_times: Floats, clock: Floats, node_count: int
) -> Script:
    slots = records(len(template.steps), EVENT)
    slots[:] = layer.events[template.originals]
    slots["time"] = step_times[template.steps]
    slots["source"], slots["target"] = template.debuts.T
    before, changes, departures = template.risk_set_changes(step_times, node_count)
    leaving = np.append(clock, math.inf)
    return Script(
        np.insert(slots, before, changes),
        np.insert(clock[template.steps], before, -math.inf),
        np.insert(np.zeros(len(slots)), before, leaving[departures]),
        leaving[template.debut_departures(node_count)],
    )


def _joined(layers: Sequence[Ties]) -> Ties:
    """The ties of several layers, over all their times."""
    times = distinct(np.concatenate([layer.times for layer in layers]))
    nodes, lasting, contacts, frames = [], list[Spans](), list[Spans](), list[pl.DataFrame]()
    for layer in layers:
        nodes.append(on_times(layer.nodes, layer.times, times))
        for spans, parts in ((layer.lasting, lasting), (layer.contacts, contacts)):
            rows = np.full(len(spans.start), edge_data.NO_DATA)
            if spans.data_row is not None:
                rows = spans.data_row + sum(frame.height for frame in frames)
            parts.append(on_times(spans, layer.times, times)._replace(data_row=rows))
        frames += [] if layer.data is None else [layer.data]
    joined = chained(*contacts)
    return Ties(
        times,
        merged(chained(*nodes)),
        chained(*lasting),
        joined._replace(end=joined.start + 1),
        pl.concat(frames, how="diagonal") if frames else None,
    )
