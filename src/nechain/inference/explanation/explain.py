"""`explain`: fit a relational event model to a history, and say what each mechanism is worth."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor

import numpy as np
import polars as pl
from scipy.special import stdtrit

from nechain.history.history import History
from nechain.inference.explanation import sentences
from nechain.inference.explanation.attribution import Attribution, Verdict, interval
from nechain.inference.explanation.groups import NO_GROUP, find_groups
from nechain.inference.explanation.logit import ERROR_BLOCKS, LogitFit, choice_bits, fit_logit
from nechain.inference.explanation.observations import RISK_SET_SIZE, RelationalObservations
from nechain.inference.explanation.result import Coefficient, Explanation, Mechanism
from nechain.inference.explanation.rhythm import RHYTHM, Seasonality, find_rhythms
from nechain.models.relational.choices import Statistic
from nechain.models.relational.covariates import (
    GROUPS,
    Covariate,
    attribute_covariates,
    group_covariate,
)
from nechain.models.relational.design import BASELINE, Coefficients, Design
from nechain.models.relational.dissolution import PERSISTENCE
from nechain.models.relational.model import EventModel
from nechain.models.relational.sequence import EventSequence, Structure, event_sequence
from nechain.models.relational.statistics import Effect, target_effects
from nechain.support.arrays import Ints
from nechain.support.blas import one_blas_thread
from nechain.support.errors import InputError
from nechain.support.parallel import run_all
from nechain.support.seeds import settle_seed
from nechain.support.wording import counted, listed, quoted

BUILT_IN = (RHYTHM, "activity", "popularity", "repetition", "reciprocity", "closure")
_LEAST_RISK_SET_SIZE, _LEAST_GROUP_SIZE = 12, 3


@one_blas_thread()
def explain(
    history: History,
    *,
    mechanisms: Collection[str] | None = None,
    statistics: Mapping[str, Statistic] | None = None,
    risk_set_size: int = RISK_SET_SIZE,
    seed: int | None = 0,
    executor: Executor | None = None,
) -> Explanation:
    """Find which mechanisms drive a history, and how many bits each is worth.

    Each mechanism is fitted to the first 70% of the events and judged on the rest. By default all
    that apply are tried, and the final model has those that are present. Given `mechanisms`, it
    has exactly those. `statistics` adds your own, by name: each takes a frame of time, source and
    target, and returns a number for each row, from what was known before that time. A risk set of
    more than `risk_set_size` nodes is sampled. `seed` fixes all sampling; None draws one.
    """
    seed, statistics = settle_seed(seed), dict(statistics or {})
    if risk_set_size < _LEAST_RISK_SET_SIZE:
        raise InputError(f"risk_set_size must be at least {_LEAST_RISK_SET_SIZE}")
    sequence = event_sequence(history, seed)
    attributes = attribute_covariates(history.node_attributes)
    tried = _mechanisms_to_try(sequence, attributes, mechanisms, statistics)
    attributes = [covariate for covariate in attributes if covariate.mechanism in tried]
    observed = RelationalObservations(history, sequence, statistics, risk_set_size, seed, executor)

    def with_groups(stop: int | None) -> tuple[list[Covariate], pl.Series]:
        """The covariates, with any groups that the events before a position show."""
        events = sequence.events[sequence.interactions()[:stop]]
        found = find_groups(events["source"], events["target"], sequence.is_target, seed)
        groups = _numbered_groups(found)
        return [*attributes, *([group_covariate(groups)] if groups.count() else [])], groups

    covariates = with_groups(observed.earlier_count)[0] if GROUPS in tried else attributes
    submodels = observed.submodels(covariates)
    attribution = Attribution(submodels, seed, executor)
    verdicts = attribution.verdicts([name for name in tried if name != RHYTHM])
    rhythms = find_rhythms(history, sequence) if RHYTHM in tried else []
    if rhythms:
        verdicts[RHYTHM] = Verdict(True, np.sum([rhythm.savings for rhythm in rhythms], axis=0))
    present = [name for name in tried if name in verdicts and verdicts[name].present]
    modelled = present if mechanisms is None else tried

    words = sentences.present_sentences(observed, covariates, attribution, present, seed)
    words[RHYTHM] = sentences.rhythm_sentence(rhythms, history)
    covariates, groups = with_groups(None) if GROUPS in modelled else (attributes, pl.Series([]))
    if groups.count() and GROUPS in present:
        words[GROUPS] = (
            f"The nodes fall into {groups.drop_nulls().n_unique()} groups. {words[GROUPS]}"
        )
    designs = [design.restricted(modelled) for design in observed.designs(covariates)]
    starts = [attribution.nearest(part, frozenset(modelled)) for part in range(len(designs))]
    fits = run_all("Fitting", _final_fit, list(zip(designs, starts, strict=True)), executor)
    table = [row for fit in fits for row in _coefficients(fit)] + _rhythm_coefficients(rhythms)
    table.sort(key=lambda row: [*tried, row.mechanism].index(row.mechanism))

    estimates: dict[str, dict[str, float]] = {}
    for row in table:
        estimates.setdefault(row.mechanism, {})[row.effect] = row.estimate
    members = zip(history.labels.cast(pl.String), groups, strict=False)
    model = EventModel(
        structure=sequence.structure,
        time_scales=observed.scales.tolist(),
        typical_age=observed.periods.typical_age if observed.periods else 1.0,
        estimates=estimates,
        groups={label: group for label, group in members if group is not None},
    )
    rows = [_mechanism(name, verdicts, words, has_controls=bool(present)) for name in tried]
    event_count = len(sequence.interactions())
    return Explanation(
        verdicts=sorted(rows, key=lambda row: -row.bits),
        coefficients=table,
        model=model,
        has_integer_labels=history.labels.dtype.is_integer(),
        events=event_count,
        held_out_events=event_count - observed.earlier_count,
        baseline_bits=sum(
            float(choice_bits(part.later_for_bits, {}).sum()) * part.bits_scale
            for part in submodels
        ),
        notes=[f"{counted(sequence.loops, 'loop')} left out"] * bool(sequence.loops),
        seed=seed,
    )


def applicable_mechanisms(structure: Structure, attributes: Sequence[Covariate]) -> list[str]:
    """The names of the built-in mechanisms that mean something in a network."""
    running = {effect.mechanism for effect in target_effects(structure).values()}
    known = [name for name in BUILT_IN if name in {RHYTHM, "activity", *running}]
    known += [covariate.mechanism for covariate in attributes]
    return [*known, GROUPS, *[PERSISTENCE] * structure.lasting]


def _mechanisms_to_try(
    sequence: EventSequence,
    attributes: Sequence[Covariate],
    chosen: Collection[str] | None,
    statistics: Collection[str],
) -> list[str]:
    known = applicable_mechanisms(sequence.structure, attributes)
    if clashing := {*statistics} & {*known, *BUILT_IN, PERSISTENCE, BASELINE}:
        raise InputError(f"the name {quoted(min(clashing))} is taken; give the statistic another")
    if chosen is None:
        return [*known, *statistics]
    chosen = [chosen] if isinstance(chosen, str) else chosen
    if unknown := {*chosen} - {*known, *statistics}:
        raise InputError(
            f"this history has no mechanism {quoted(min(unknown))}; it has "
            + ", ".join(listed([name]) for name in known)
        )
    return [*(name for name in known if name in chosen), *statistics]


def _numbered_groups(found: Ints) -> pl.Series:
    """Groups from 1, and null for none. A node or two that stand out alone are no group."""
    is_group = np.bincount(found[found != NO_GROUP]) >= _LEAST_GROUP_SIZE
    count = int(is_group.sum()) if is_group.sum() > 1 else 0
    return pl.Series(found + 1).scatter(
        np.flatnonzero((found == NO_GROUP) | (found >= count)), None
    )


def _mechanism(
    name: str, verdicts: Mapping[str, Verdict], words: Mapping[str, str], has_controls: bool
) -> Mechanism:
    verdict = verdicts.get(name)
    bits, lower, upper = interval(verdict.savings) if verdict else (0.0, 0.0, 0.0)
    if verdict and verdict.present:
        return Mechanism(name, True, bits, lower, upper, words[name])
    absent = sentences.absent_sentence(name, has_controls)
    return Mechanism(name, False, 0.0, min(lower, 0.0), max(upper, 0.0), absent)


def _final_fit(problem: tuple[Design, Coefficients]) -> LogitFit:
    return fit_logit(*problem, tolerance=0.5)


def _coefficient(effect: Effect, estimate: float, error: float) -> Coefficient:
    margin = float(stdtrit(ERROR_BLOCKS - 1, 0.975)) * error
    return Coefficient(*effect, estimate, error, estimate - margin, estimate + margin)


def _coefficients(fit: LogitFit) -> list[Coefficient]:
    """The effects of which the data say anything: a statistic that never varies has no row."""
    rows = zip(fit.effects, fit.estimates.tolist(), fit.errors().tolist(), strict=True)
    is_informed = np.diag(fit.information) > 1e-4 * fit.precisions
    return [_coefficient(*row) for row, informed in zip(rows, is_informed, strict=True) if informed]


def _rhythm_coefficients(rhythms: Sequence[Seasonality]) -> list[Coefficient]:
    return [
        _coefficient(Effect(RHYTHM, name), float(np.log(factor)), float(error))
        for rhythm in rhythms
        for name, factor, error in zip(
            rhythm.cycle.slot_names, rhythm.factors, rhythm.log_errors, strict=True
        )
        if not np.isnan(factor)
    ]
