"""`surrogate` and `surrogates`: synthetic twins of a history, or shuffles of it."""

import os
from collections.abc import Collection, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.times import FOREVER, DurationLike, parse_duration
from nechain.inference.surrogates.assembly import assembled
from nechain.inference.surrogates.null_models import NULL_MODELS
from nechain.support.arrays import Codes
from nechain.support.errors import InputError, TooLargeError
from nechain.support.parallel import core_count, run_each
from nechain.support.seeds import settle_seed, split_seed
from nechain.support.wording import quoted
lazy from nechain.inference.explanation.result import Explanation, load_explanation
lazy from nechain.inference.surrogates.twins import TwinModel

type Method = Literal["model", "shuffled_times", "shuffled_timelines", "shuffled_gaps", "rewired"]

# The fit samples risk sets. Its seed is fixed, so that all twins of a history share one model.
_FITTING_SEED = 0
_MOST_NODES = 10_000_000


class Options(TypedDict, total=False):
    """The keywords of `surrogate` that say what to draw."""

    method: Method
    span: DurationLike | None
    nodes: int | None
    without: str | Collection[str]
    model: Explanation | str | os.PathLike[str] | None
    relabel: bool


def surrogate(
    history: History,
    *,
    method: Method = "model",
    span: DurationLike | None = None,
    nodes: int | None = None,
    without: str | Collection[str] = (),
    model: Explanation | str | os.PathLike[str] | None = None,
    relabel: bool = False,
    seed: int | None = None,
    executor: Executor | None = None,
) -> History:
    """A synthetic twin of a history, with its nodes, attributes, span, rhythm and kind.

    Who meets whom is drawn from a relational event model that is fitted to the history, or from
    a `model` that `explain` gave or saved. The twin can last for another `span`, such as "30d",
    have another number of `nodes`, or be `without` some mechanisms, named as `explain` names them.

    The other methods are null models: "shuffled_times", "shuffled_timelines", "shuffled_gaps" and
    "rewired". With any method, `relabel` numbers the nodes at random. That makes nothing private.
    """
    seed = settle_seed(seed)
    return _Recipe.of(history, executor, method, span, nodes, without, model, relabel).draw(seed)


def surrogates(
    history: History,
    count: int,
    *,
    seed: int | None = None,
    executor: Executor | None = None,
    **options: Unpack[Options],
) -> Iterator[History]:
    """So many surrogates from one fit, drawn in parallel. It takes the keywords of `surrogate`.

    Each has its own `seed`, with which `surrogate` gives the same history.
    """
    if not isinstance(count, Integral) or count < 1:
        raise InputError(
            f"the number of surrogates must be a whole number from 1 up, not {count!r}"
        )
    seeds = split_seed(settle_seed(seed), count)
    recipe = _Recipe.of(history, executor, **options)
    return run_each(recipe.draw, seeds, executor, ahead=None if executor else core_count())


@dataclass(frozen=True)
class _Recipe:
    """What to draw, with the fit done. Only the seed is left to choose."""

    history: History
    method: str
    twins: TwinModel | None
    span: Any
    nodes: int
    relabel: bool

    @classmethod
    def of(
        cls,
        history: History,
        executor: Executor | None,
        method: Method = "model",
        span: DurationLike | None = None,
        nodes: int | None = None,
        without: str | Collection[str] = (),
        model: Explanation | str | os.PathLike[str] | None = None,
        relabel: bool = False,
    ) -> _Recipe:
        if not isinstance(history, History):
            raise InputError("a surrogate is made from a History; read a file with `read` first")
        name = str(method).replace("-", "_")
        if name != "model":
            if name not in NULL_MODELS:
                known = ", ".join(["model", *NULL_MODELS])
                raise InputError(f"there is no method {quoted(method)}; choose from {known}")
            if without or not (span is None and nodes is None and model is None):
                raise InputError(
                    f"{name} only shuffles the history, so it takes no span, number of nodes, "
                    "mechanism or model"
                )
            if not history.events:
                raise InputError("the history has no event to shuffle")
            return cls(history, name, None, None, history.nodes, relabel)
        if nodes is not None and (not isinstance(nodes, Integral) or nodes < 2):
            raise InputError(f"the number of nodes must be a whole number from 2 up, not {nodes!r}")
        if (nodes or 0) > _MOST_NODES:
            raise TooLargeError(f"a twin can have at most {_MOST_NODES:,} nodes")
        duration = None if span is None else parse_duration(span, history.times)
        if duration == FOREVER:
            raise InputError("a twin's span must be finite")
        if isinstance(model, str | os.PathLike):
            model = load_explanation(model)
        elif not isinstance(model, Explanation | None):
            raise InputError("the model must be what `explain` returned, or a file that it saved")
        off = [without] if isinstance(without, str) else without
        twins = TwinModel.fitted(
            history, model.model if model else None, off, _FITTING_SEED, executor
        )
        return cls(history, name, twins, duration, int(nodes or history.nodes), relabel)

    def draw(self, seed: int) -> History:
        """The surrogate that a seed gives."""
        history, rng = self.history, np.random.default_rng(seed)
        copies, rest = divmod(self.nodes, history.nodes)
        some = np.sort(rng.permutation(history.nodes)[:rest])
        prototypes = np.append(np.tile(np.arange(history.nodes), copies), some).astype(np.int32)
        if self.twins:
            ties = self.twins.draw(prototypes, self.span, rng)
        else:
            ties = NULL_MODELS[self.method](history, rng)
        labels = _labels(history.labels, prototypes)
        if self.relabel:
            labels = pl.Series(rng.permutation(self.nodes) + 1)
        nodes = history.node_attributes[prototypes].with_columns(node=labels)
        return assembled(ties, history, nodes, seed)


def _labels(labels: pl.Series, prototypes: Codes) -> pl.Series:
    """The original labels, and then new ones: the next integers, or "ann#2" for a second "ann"."""
    kept, added = labels.gather(prototypes[: len(labels)]), prototypes[len(labels) :]
    if not len(added):
        return kept
    if labels.dtype.is_integer():
        first = int(labels.to_numpy().max()) + 1
        return pl.concat([kept.cast(pl.Int64), pl.int_range(first, first + len(added), eager=True)])
    mark = "#"
    while labels.str.contains(mark, literal=True).any():
        mark += "#"
    copy = pl.Series(np.arange(len(added)) // len(labels) + 2).cast(pl.String)
    return pl.concat([kept, labels.gather(added) + mark + copy])
