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
from nechain.inference.explanation.explain import applicable_mechanisms, explain
from nechain.inference.explanation.observations import LEAST_EVENTS
from nechain.inference.explanation.rhythm import RHYTHM, find_rhythms
from nechain.inference.surrogates import fitting
from nechain.inference.surrogates.assembly import later_by, offsets_of
from nechain.inference.surrogates.kernel import Hazard
from nechain.inference.surrogates.layers import Layer, drawn_layer, fitted_layer
from nechain.inference.surrogates.template import Template
from nechain.models.relational.covariates import ATTRIBUTE, GROUPS, attribute_covariates
from nechain.models.relational.design import BASELINE
from nechain.models.relational.model import EventModel
from nechain.models.relational.sequence import (
    EventSequence,
    Structure,
    event_sequence,
)
from nechain.support.arrays import Codes, Ints
from nechain.support.errors import InputError, ModelError, TooLargeError
from nechain.support.wording import counted, quoted

_MOST_EVENTS = 50_000_000
# With fewer interactions, chance alone gives a fitted mechanism a strength that shows in a twin. So
# only those that `explain` finds are fitted.
_FEW_EVENTS = 50_000
_DAY = 86_400


@dataclass(frozen=True)
class TwinModel:
    """All that is needed to draw twins of one history."""

    layers: list[Layer]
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
        # A layer of nothing but loops has no pair to model.
        filled = [part for part in _parts(ties) if (part.source != part.target).any()]
        filled.sort(key=lambda part: -len(part.start))
        parts = [_only(history, ties, part) for part in filled]
        sequences = [event_sequence(part, seed) for part in parts]
        # Contacts last for one sample or not at all, whatever lifetime the history was given.
        as_sampled = replace(history, lifetime=ties.interval or math.inf)
        known = _mechanisms(history, sequences)
        switched_off = _switched_off(without, known, sequences[0].structure)
        if model:
            model.check_suits(sequences[0].structure)
            if lacking := model.estimates.keys() - {BASELINE, *known}:
                raise ModelError(
                    f"the model needs {quoted(min(lacking))}, which this history lacks"
                )
            known = [*model.estimates]
        elif count < _FEW_EVENTS:
            # With too few events after the first step to judge any mechanism, all are kept.
            with suppress(InputError):
                known = explain(as_sampled, seed=seed, executor=executor).present
        mechanisms = fitting.Mechanisms(frozenset(known), switched_off)
        layers = [
            fitted_layer(as_sampled, part, sequence, model, mechanisms, seed, executor)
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
            drawn.append(drawn_layer(layer, template, hazard, prototypes, rng))
        ties = _joined(drawn)
        if self.interval is None:
            return ties
        times = np.append(ties.times, shifted(ties.times[-1:], self.interval))
        return ties._replace(times=times, interval=self.interval)

    def _adapted(
        self, layer: Layer, timetables: Codes, rounds: int, end: Times, rng: np.random.Generator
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
    attributes = attribute_covariates(history.node_attributes)
    names = [applicable_mechanisms(sequence.structure, attributes) for sequence in sequences]
    return list(dict.fromkeys(name for each in names for name in each))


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
