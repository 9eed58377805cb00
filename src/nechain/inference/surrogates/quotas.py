"""Node quotas: the parameters that say how active each node is, and when.

The interactions are cut into epochs of equal size. In each epoch a node has a number of *stubs*,
as in the configuration model, counted apart for new and repeated pairs, for partners within and
outside its group and, if pairs are directed, for each end. The logarithm of the stubs that a node
has left is a statistic of the choice, so they are drawn much as from an urn without replacement.
That feedback is negative, which keeps the positive feedback of recency from running away.

A node with no stub left can still be chosen, at a penalty. What it owes or is owed at the end of
an epoch is carried into the next.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel
from nechain.history.events import distinct, oriented
from nechain.history.spans import pair_keys
from nechain.models.relational.choices import Choices, End
from nechain.models.relational.design import Term
from nechain.models.relational.risk_sets import RiskSets
from nechain.models.relational.statistics import HAS_MET, Effect, Row
from nechain.support.arrays import Codes, Flags, Floats, Ints

# A pair's kind is 2 * is_across_groups + is_new. Node i has the accounts 8i + 4 * end + kind, where
# the end is 1 for the target of a directed pair.
KINDS, ACCOUNTS = 4, 8
_KIND_NAMES = [
    f"{past} pairs {place} groups" for place in ("within", "across") for past in ("repeated", "new")
]
# A row of quota statistics: the logarithms of the stubs left, and then the overdrafts.
_SOURCE, _TARGET, _TARGET_BY_KIND, _SOURCE_BY_KIND = 0, 1, 2, 6
_OVERDRAFT, QUOTA_WIDTH = 10, 20
# An epoch is long enough to give its nodes so many stubs on average, so that the quotas say far
# less than the events do.
_STUBS_A_NODE, _LEAST_EPOCH = 16, 200
_OVERDRAFT_PENALTY = 2.0
# The name of each logarithm, and the mechanisms that it takes part in.
_STATISTICS = (
    ("source's stubs", {"activity"}),
    ("target's stubs", {"popularity"}),
    *((f"target's stubs for {kind}", {"popularity", "repetition"}) for kind in _KIND_NAMES),
    *((f"source's stubs for {kind}", {"activity", "repetition"}) for kind in _KIND_NAMES),
)
QUOTA_EFFECTS = [Effect("baseline", name) for name, _ in _STATISTICS]


class Quotas(NamedTuple):
    """Epoch e starts at the interaction ``starts[e]``, with ``stubs[offsets[e]:offsets[e + 1]]``.

    A stub is the number of an account. An epoch's stubs are sorted, so they tell of no pair.
    """

    starts: Ints
    offsets: Ints
    stubs: Ints
    # The group of each node.
    groups: Codes


def quotas_of(sources: Codes, targets: Codes, groups: Codes, directed: bool) -> Quotas:
    """The quotas that some interactions, in time order, use up exactly."""
    accounts, count = _accounts(sources, targets, groups, directed), len(sources)
    starts = np.zeros(1, np.int64)
    while (epochs := math.ceil(1.25 * len(starts))) * _LEAST_EPOCH <= count:
        finer = np.arange(epochs) * count // epochs
        cells = _epoch_of_each(finer, count)[:, None] << 32 | accounts // ACCOUNTS
        if len(distinct(cells.ravel())) * _STUBS_A_NODE > 2 * count:
            break
        starts = finer
    stubs = np.sort((_epoch_of_each(starts, count)[:, None] << 40 | accounts).ravel())
    return Quotas(starts, 2 * np.append(starts, count), stubs & (1 << 40) - 1, groups)


def overdraft_penalties(mechanisms: Collection[str]) -> Floats:
    """The fixed coefficient of each overdraft, which is 0 unless its mechanisms are all on."""
    return np.array([-_OVERDRAFT_PENALTY * (needs <= {*mechanisms}) for _, needs in _STATISTICS])


def quota_terms(
    choices: Choices, quotas: Quotas, mechanisms: Collection[str]
) -> tuple[list[Term], Floats]:
    """The term of the stubs left at each row of some choices, and the offset of the overdrafts."""
    sequence, risk_sets = choices.sequence, choices.risk_sets
    interactions, directed = sequence.interactions(), sequence.structure.directed
    events = sequence.events[interactions]
    rows = np.zeros((len(risk_sets.nodes), QUOTA_WIDTH), np.float32)
    is_new = choices.statistic(HAS_MET) == 0 if choices.end == "target" else np.zeros(0, np.bool_)
    _replay(
        quotas,
        np.zeros(ACCOUNTS * sequence.node_count, np.int64),
        _accounts(events["source"], events["target"], quotas.groups, directed),
        risk_sets._replace(positions=np.searchsorted(interactions, risk_sets.positions)),
        is_new,
        directed,
        rows,
    )
    penalties = overdraft_penalties(mechanisms)
    places = [place for place in _places(choices.end) if penalties[place]]
    terms = [Term([QUOTA_EFFECTS[place] for place in places], rows[:, places])] if places else []
    return terms, rows[:, _OVERDRAFT:] @ penalties


def _places(end: End) -> range:
    return range(_TARGET) if end == "source" else range(_TARGET, _OVERDRAFT)


def _accounts(sources: Codes, targets: Codes, groups: Codes, directed: bool) -> Ints:
    """The account that each interaction draws on at each end."""
    is_new = np.zeros(len(sources), np.int64)
    is_new[
        np.unique(pair_keys(*oriented(sources, targets, directed), 32), return_index=True)[1]
    ] = 1
    nodes = np.column_stack([sources, targets]).astype(np.int64)
    accounts: Ints = ACCOUNTS * nodes + (2 * (groups[sources] != groups[targets]) + is_new)[:, None]
    accounts[:, 1] += KINDS * directed
    return accounts


def _epoch_of_each(starts: Ints, count: int) -> Ints:
    return np.repeat(np.arange(len(starts)), np.diff(np.append(starts, count)))


@inline
def account_of(node: int, is_target: bool, directed: bool) -> int:
    """A node's first account at one end. It has one for each kind of pair."""
    return int(ACCOUNTS * node + KINDS * (is_target and directed))


@inline
def kind_of(quotas: Quotas, source: int, target: int, is_new: bool) -> int:
    """The kind of a pair."""
    return int(2 * (quotas.groups[source] != quotas.groups[target]) + is_new)


@inline
def open_epochs(quotas: Quotas, epoch: int, interaction: int, left: Ints) -> int:
    """Pay in the stubs of the epochs that have begun by an interaction, and return the last."""
    while epoch + 1 < len(quotas.starts) and quotas.starts[epoch + 1] <= interaction:
        epoch += 1
        for index in range(quotas.offsets[epoch], quotas.offsets[epoch + 1]):
            left[quotas.stubs[index]] += 1
    return epoch


@inline
def describe_source_quota(left: Ints, source: int, row: Row) -> None:
    """Write the quota statistics of a choice of source."""
    for place in range(QUOTA_WIDTH):
        row[place] = 0.0
    _describe(_total(left, ACCOUNTS * source), _SOURCE, row)


@inline
def describe_target_quota(
    left: Ints, source: int, target: int, kind: int, directed: bool, row: Row
) -> None:
    """Write the quota statistics of a choice of target."""
    for place in range(QUOTA_WIDTH):
        row[place] = 0.0
    account = account_of(target, True, directed)
    _describe(_total(left, account), _TARGET, row)
    _describe(left[account + kind], _TARGET_BY_KIND + kind, row)
    _describe(left[ACCOUNTS * source + kind], _SOURCE_BY_KIND + kind, row)


@inline
def _total(left: Ints, first: int) -> int:
    return int(left[first] + left[first + 1] + left[first + 2] + left[first + 3])


@inline
def _describe(stubs: int, place: int, row: Row) -> None:
    if stubs > 0:
        row[place] = math.log(stubs)
    else:
        row[_OVERDRAFT + place] = 1 - stubs


@kernel
def _replay(
    quotas: Quotas,
    left: Ints,
    accounts: Ints,
    risk_sets: RiskSets,
    is_new: Flags,
    directed: bool,
    rows: Row,
) -> None:
    """Fill the rows of choices of targets or, if `is_new` is empty, of sources."""
    epoch, choice = -1, 0
    for interaction in range(len(accounts)):
        epoch = open_epochs(quotas, epoch, interaction, left)
        if choice < len(risk_sets.positions) and risk_sets.positions[choice] == interaction:
            source = accounts[interaction, 0] // ACCOUNTS
            for row in range(risk_sets.offsets[choice], risk_sets.offsets[choice + 1]):
                node = risk_sets.nodes[row]
                if len(is_new):
                    kind = kind_of(quotas, source, node, is_new[row])
                    describe_target_quota(left, source, node, kind, directed, rows[row])
                else:
                    describe_source_quota(left, node, rows[row])
            choice += 1
        left[accounts[interaction, 0]] -= 1
        left[accounts[interaction, 1]] -= 1
