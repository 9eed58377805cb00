"""Fit and draw one layer of a twin: its lasting ties, or its contacts. Most histories have one."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl

from nechain.history.events import distinct
from nechain.history.history import History
from nechain.history.properties.ties import Ties, on_times
from nechain.history.spans import Spans, chained
from nechain.history.times import Times, unit_seconds
from nechain.inference.surrogates import fitting
from nechain.inference.surrogates.assembly import later_by, offsets_of
from nechain.inference.surrogates.calibration import calibrated
from nechain.inference.surrogates.kernel import Drawing, Hazard, Odds, Script
from nechain.inference.surrogates.template import Template
from nechain.models.adaptive.parts.pairs import ABSENT
from nechain.models.relational.covariates import GROUPS, Covariate, attribute_covariates
from nechain.models.relational.design import Coefficients
from nechain.models.relational.model import EventModel
from nechain.models.relational.sequence import (
    EVENT,
    INTERACT,
    EventSequence,
    Structure,
    presence_is_implied,
    without_departures,
)
from nechain.models.relational.statistics import empty_statistics
from nechain.support.arrays import Codes, Flags, Floats, Ints, Records, records


@dataclass(frozen=True)
class Layer:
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


def fitted_layer(
    history: History,
    part: History,
    sequence: EventSequence,
    model: EventModel | None,
    mechanisms: fitting.Mechanisms,
    seed: int,
    executor: Executor | None,
) -> Layer:
    """The model of `part`, a history that has just one of `history`'s layers."""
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
    hazard, of_hazard = fitting.fitted_hazard(
        history,
        sequence,
        covariates,
        mechanisms.on,
        model,
        seed,
    )
    events, rows = sequence.events[sequence.interactions()], sequence.ties.data_row
    events["source"] = events["target"] = ABSENT
    order = np.argsort(sequence.ties.start, kind="stable")

    def layer(coefficients: Coefficients, covariates: Sequence[Covariate]) -> Layer:
        every = {**coefficients, **of_hazard}
        return Layer(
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


def drawn_layer(
    layer: Layer, template: Template, hazard: Hazard, prototypes: Codes, rng: np.random.Generator
) -> Ties:
    """Draw a template's ties or contacts. Node i has the covariates of `prototypes[i]`."""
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


def _clocks(times: Times, hazard: Hazard) -> tuple[Floats, Floats]:
    """The time of each step as the statistics count it, and as the hazard does."""
    step_times = offsets_of(times, times) * float(unit_seconds(times))
    return step_times, step_times / hazard.length if hazard.length else np.arange(float(len(times)))


def _drawing(
    layer: Layer, template: Template, hazard: Hazard, prototypes: Codes, rng: np.random.Generator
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


def _script(
    layer: Layer, template: Template, step_times: Floats, clock: Floats, node_count: int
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
