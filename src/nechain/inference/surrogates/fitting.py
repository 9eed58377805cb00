"""Fit the model that draws a twin's pairs, and put it in the form that the kernel reads.

It is the relational event model of `explain`, given each node's quotas. A mechanism that is
switched off is fitted like the rest and then set to 0, so that no other takes over its work.
"""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from nechain.history.events import oriented
from nechain.history.history import History
from nechain.inference.explanation.groups import NO_GROUP, find_groups
from nechain.inference.explanation.logit import LogitFit, fit_logit
from nechain.inference.explanation.observations import RISK_SET_SIZE, sampled
from nechain.inference.surrogates.calibration import Moments
from nechain.inference.surrogates.derived import EXTENDED_WIDTH, derived_terms, extended_effects
from nechain.inference.surrogates.kernel import Hazard, Odds
from nechain.inference.surrogates.quotas import QUOTA_EFFECTS, overdraft_penalties, quota_terms
from nechain.inference.surrogates.template import Template
from nechain.models.relational.choices import ENDS, Choices, End
from nechain.models.relational.covariates import Covariate, group_covariate
from nechain.models.relational.design import BASELINE, Coefficients, Term
from nechain.models.relational.dissolution import (
    PERSISTENCE,
    hazard_terms,
    sample_periods,
    similarity_terms,
)
from nechain.models.relational.model import EventModel
from nechain.models.relational.risk_sets import Sampling
from nechain.models.relational.sequence import DISSOLVE, INTERACT, EventSequence
from nechain.models.relational.statistics import Effect, Row, source_effects
from nechain.support.arrays import Codes, Floats, Ints
from nechain.support.parallel import run_all

_MOST_FITTED, _MOST_TIES, _FIRST_FITTED = 20_000, 40_000, 2000
_CLOSURE = "closure"
_DOUBLINGS, _AGE_STEP_PRIOR = 24, 0.5
# A covariate with more distinct values than this has them binned.
_MOST_CLASSES = 1024
# The hazard is constant over a bin of ages, each about a tenth wider than the last.
_AGES: Floats = np.unique(np.round(1.1 ** np.arange(380)))


class Mechanisms(NamedTuple):
    """The mechanisms in a twin's fit, and those that are then switched off."""

    fitted: frozenset[str]
    off: frozenset[str]

    @property
    def on(self) -> frozenset[str]:
        """The mechanisms that a twin has."""
        return self.fitted - self.off

    @property
    def with_quotas(self) -> frozenset[str]:
        """Those that quotas serve. Where nodes are all alike, their totals do no harm."""
        return (self.fitted | {"activity", "popularity"}) - self.off


class ChoiceFit(NamedTuple):
    """The coefficients with every mechanism, and the effects of those that are not switched off."""

    coefficients: dict[Effect, float]
    switched_on: set[Effect]
    moments: Moments | None


def found_groups(sequence: EventSequence, seed: int) -> list[Covariate]:
    """The covariate of the groups that a sequence shows, if it shows any."""
    events = sequence.events[sequence.interactions()]
    found = find_groups(events["source"], events["target"], sequence.is_target, seed)
    groups = pl.Series(found).replace(NO_GROUP, None)
    return [group_covariate(groups)] if groups.count() else []


def fitted_choices(
    sequence: EventSequence,
    template: Template,
    covariates: Sequence[Covariate],
    mechanisms: Mechanisms,
    seed: int,
    executor: Executor | None,
) -> ChoiceFit:
    """The coefficients of the choices of source and target, with the template's nodes at risk."""
    before, changes, _ = template.risk_set_changes(sequence.step_times, sequence.node_count)
    events = sequence.events[np.isin(sequence.events["action"], (INTERACT, DISSOLVE))]
    places = np.append(np.flatnonzero(events["action"] == INTERACT), len(events))[before]
    sequence = replace(sequence, events=np.insert(events, places, changes))
    work = partial(_fitted_end, sequence, template, covariates, mechanisms, seed)
    source, target = run_all("Fitting", work, ENDS, executor)
    return ChoiceFit(
        source.coefficients | target.coefficients,
        source.switched_on | target.switched_on,
        target.moments,
    )


def _fitted_end(
    sequence: EventSequence,
    template: Template,
    covariates: Sequence[Covariate],
    mechanisms: Mechanisms,
    seed: int,
    end: End,
) -> ChoiceFit:
    positions = sampled(sequence.interactions(), _MOST_FITTED, seed)
    scales, sampling = sequence.time_scales(), Sampling(RISK_SET_SIZE)
    choices = Choices.of(end, sequence, scales, positions, sampling, seed)
    terms, penalties = quota_terms(choices, template.quotas, mechanisms.with_quotas)
    terms += derived_terms(choices) if end == "target" else []
    # The derived statistics can show closure that `explain` does not see, so it is tried again.
    design = choices.design(covariates, terms).restricted(mechanisms.fitted | {_CLOSURE})
    design = replace(design, log_weights=design.log_weights + penalties)
    # A fit to a few of the choices leaves few steps to take on them all.
    start = fit_logit(design.sample(_FIRST_FITTED, seed)[0], tolerance=5.0).coefficients
    fit = fit_logit(design, start, tolerance=2.0)
    if _CLOSURE in design.mechanisms - mechanisms.fitted and not _pays(fit, _CLOSURE, len(design)):
        design = design.restricted(mechanisms.fitted)
        fit = fit_logit(design, fit.coefficients, tolerance=2.0)
    moments = Moments.of(choices, design, fit) if end == "target" else None
    switched_on = design.restricted((mechanisms.fitted | {_CLOSURE}) - mechanisms.off)
    return ChoiceFit(fit.coefficients, {*switched_on.effects}, moments)


def _pays(fit: LogitFit, mechanism: str, choices: int) -> bool:
    """Whether a mechanism's Wald statistic exceeds the BIC penalty of its coefficients."""
    own = np.flatnonzero([effect.mechanism == mechanism for effect in fit.effects])
    covariance = np.linalg.inv(fit.information + np.diag(fit.precisions))[np.ix_(own, own)]
    wald = fit.estimates[own] @ np.linalg.solve(covariance, fit.estimates[own])
    return bool(wald > len(own) * np.log(max(choices, 2)))


def fitted_hazard(
    history: History,
    sequence: EventSequence,
    covariates: Sequence[Covariate],
    mechanisms: Collection[str],
    model: EventModel | None,
    seed: int,
) -> tuple[Hazard, Coefficients]:
    """The hazard of a sequence's ties, and its coefficients: a model's, or else fitted ones.

    A mechanism that is switched off is left out of the fit, so that ties last as long on average.
    """
    times = sequence.step_times
    if not sequence.structure.lasting or sequence.censored.all():
        never = np.zeros(2)
        return Hazard(
            _AGES, never[:0], np.inf, np.arange(2.0), never, 0.0, 0.0, 1.0, 0.0, times
        ), {}
    periods = sample_periods(history, sequence, _MOST_TIES, seed)
    typical_age = model.typical_age if model else periods.typical_age
    design = periods.design(covariates, typical_age)
    if model and not (design.mechanisms & model.estimates.keys()) - {*mechanisms}:
        coefficients = model.coefficients
    else:
        steps = _age_steps(periods.ages)
        steps = steps._replace(values=periods.on_ending_rows(steps.values + 1) - 1)
        design = replace(design, terms=[*design.terms, steps])
        coefficients = fit_logit(design.restricted(mechanisms)).coefficients

    # The sampled ends are in time order, so each stands at its quantile of all the ends.
    baseline = design.log_weights[::2][periods.ended]
    clock = times / periods.length if periods.length else np.arange(float(len(times)))
    ends = np.sort(clock[sequence.ties.end[~sequence.censored]])
    knots, knot = np.unique(
        ends[np.arange(len(baseline)) * len(ends) // max(len(baseline), 1)], return_inverse=True
    )
    odds = np.exp(np.bincount(knot, baseline) / np.bincount(knot)) if len(knot) else np.zeros(1)
    knots = np.concatenate([[0.0], knots, [clock[-1] + 1]])
    summed = np.append(0.0, (np.append(odds, odds[-1])[: len(knots) - 1] * np.diff(knots)).cumsum())

    # A curve that is fitted to some ages says nothing of greater ones.
    longest_ended = periods.ended[periods.ages == periods.ages.max()].all()
    middles = ((_AGES[:-1] + _AGES[1:] - 1) // 2).astype(np.int64)
    *by_age, past = hazard_terms(middles, 0 * middles, np.zeros(len(middles)), typical_age)
    earlier_ties, earlier_duration = (coefficients.get(effect, 0.0) for effect in past.effects)
    hazard = Hazard(
        _AGES,
        np.exp(_summed([*by_age, _age_steps(middles)], coefficients, len(middles))),
        float(periods.ages.max()) if PERSISTENCE in mechanisms and longest_ended else np.inf,
        knots,
        summed,
        earlier_ties,
        earlier_duration,
        typical_age,
        periods.length,
        times,
    )
    return hazard, {effect: coefficients.get(effect, 0.0) for effect in design.effects}


def _age_steps(ages: Ints) -> Term:
    """An effect for each doubling of age, for what the smooth curve misses of the longest ties."""
    effects = [Effect(PERSISTENCE, f"hazard: age from 2^{power}") for power in range(_DOUBLINGS)]
    return Term(
        effects, np.minimum(np.log2(ages), _DOUBLINGS - 1).astype(np.int32), _AGE_STEP_PRIOR
    )


def odds_of(
    sequence: EventSequence,
    covariates: Sequence[Covariate],
    coefficients: Coefficients,
    quota_mechanisms: Collection[str],
) -> Odds:
    """Some coefficients as tables over the nodes of a sequence."""
    structure, nodes = sequence.structure, np.arange(sequence.node_count, dtype=np.int32)
    classes, tables = [], [np.zeros((0, 3))]
    for covariate in covariates:
        classes.append(_classes(covariate))
        tables.append(_pair_effects(covariate, classes[-1], coefficients, structure.directed))
    sizes = np.array([each.max() + 1 for each in classes], np.int64)
    main_effects = [term for each in covariates for term in each.end_terms("source", nodes)]
    events = sequence.events[sequence.interactions()]
    pairs = oriented(events["source"], events["target"], structure.directed)
    return Odds(
        _by_place(source_effects(structure), coefficients),
        _by_place(extended_effects(structure), coefficients),
        np.append(
            [coefficients.get(effect, 0.0) for effect in QUOTA_EFFECTS],
            overdraft_penalties(quota_mechanisms),
        ),
        _summed(main_effects, coefficients, len(nodes)),
        np.ascontiguousarray(np.reshape(classes, (len(classes), len(nodes))).T, np.int32),
        (sizes**2).cumsum() - sizes**2,
        sizes,
        np.concatenate(tables).astype(np.float32),
        bool(pl.DataFrame([events["time"], *pairs]).is_duplicated().any()),
    )


def only(coefficients: Coefficients, mechanisms: Collection[str]) -> Coefficients:
    """Only the coefficients of some mechanisms."""
    kept = {BASELINE, *mechanisms}
    return {effect: value for effect, value in coefficients.items() if effect.mechanism in kept}


def _by_place(effects: dict[int, Effect], coefficients: Coefficients) -> Row:
    row = np.zeros(EXTENDED_WIDTH, np.float32)
    row[list(effects)] = [coefficients.get(effect, 0.0) for effect in effects.values()]
    return row


def _summed(terms: Sequence[Term], coefficients: Coefficients, rows: int) -> Floats:
    return sum((term.linear_predictor(coefficients) for term in terms), np.zeros(rows))


def _classes(covariate: Covariate) -> Codes:
    """Number the nodes so that those with one number have the same effects, or nearly."""
    values = covariate.levels
    if covariate.numbers is None:
        # Levels of one node come last, and they are all alike.
        shared = int((np.bincount(values) > 1).sum())
        values = np.minimum(values, min(shared, _MOST_CLASSES))
    elif len(covariate.level_names) > _MOST_CLASSES:
        bounds = np.nanquantile(covariate.numbers, np.linspace(0, 1, _MOST_CLASSES // 4))
        values = np.searchsorted(bounds, covariate.numbers).astype(np.int32)
    return np.unique(values, return_inverse=True)[1].astype(np.int32)


def _pair_effects(
    covariate: Covariate, classes: Codes, coefficients: Coefficients, directed: bool
) -> Floats:
    """For each two classes: the effect on a repeated pair, on a new pair and on the hazard."""
    # A class is stood for by its first node as a source and by its last as a target.
    first = np.unique(classes, return_index=True)[1]
    last = len(classes) - 1 - np.unique(classes[::-1], return_index=True)[1]
    sources = np.repeat(first, len(first)).astype(np.int32)
    targets = np.tile(last, len(last)).astype(np.int32)
    layers = [
        covariate.pair_terms(sources, targets, np.full(len(sources), is_new), directed)
        for is_new in (False, True)
    ]
    layers.append(similarity_terms([covariate], sources, targets))
    return np.column_stack([_summed(terms, coefficients, len(sources)) for terms in layers])
