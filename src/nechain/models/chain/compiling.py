"""From laws to the tables that the kernel reads. Only portable arithmetic goes into them."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from nechain.engine.jit import kernel
from nechain.engine.subsets import set_odds
from nechain.models.chain import laws
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.kernel import birth_order, state
from nechain.models.chain.kernel.birth_order import Columns
from nechain.models.chain.kernel.network import power_weight
from nechain.models.chain.kernel.state import Rules
from nechain.models.chain.schedule import Schedule
from nechain.support.arrays import Floats, Record, record, records

_TABULATED_DEGREES = 1024
_LONGEST_COUNT_TABLE = 1 << 18
_EMPTY_GRAPH_STEPS = (0.5, 0.5, 0.0, 0.0, 0.0)
_DEGREES = {
    "total": birth_order.TOTAL_DEGREE,
    "in": birth_order.IN_DEGREE,
    "out": birth_order.OUT_DEGREE,
}
_BY_DEGREE = laws.Preferential(exponent=1.0, offset=0.0)


@dataclass(frozen=True)
class WeightColumn:
    """A column of weights: a law's, or else 1 for each node without a loop."""

    law: laws.Weight | None
    needs_an_edge: bool = False


@dataclass
class ColumnList:
    """The distinct columns that some chains need, so that phases can share one set of trees."""

    columns: list[WeightColumn] = field(default_factory=list)

    def index(self, column: WeightColumn) -> int:
        """The number of a column, which is added if new."""
        for needed in (WeightColumn(laws.Uniform()), column):
            if needed not in self.columns:
                self.columns.append(needed)
        return self.columns.index(column)

    def compiled(self) -> Columns:
        """The columns, as arrays."""
        specs = records(len(self.columns), birth_order.COLUMN)
        tables = [_describe(column, spec) for column, spec in zip(self.columns, specs, strict=True)]
        shape = len(tables), max(map(len, tables), default=1)
        compiled = Columns(specs, np.ones(shape), np.zeros(shape, np.int64))
        for row, (column, table) in enumerate(zip(self.columns, tables, strict=True)):
            specs[row].length, compiled.tables[row, : len(table)] = len(table), table
            if isinstance(column.law, laws.ByAge):
                compiled.bin_ages[row, : len(table)] = column.law.ages
        return compiled


def compile_rules(
    chains: list[ChainDefinition],
) -> tuple[list[Rules], ColumnList, ColumnList]:
    """Each chain's rules, and the columns of node and of edge weights that they share."""
    of_nodes, of_edges = ColumnList(), ColumnList()
    of_nodes.index(WeightColumn(laws.Uniform()))
    compiled = [_rules(chain, of_nodes, of_edges) for chain in chains]
    width = len(of_nodes.columns)
    padded = [np.pad(each.shares, [(0, 0), (0, width - each.shares.shape[1])]) for each in compiled]
    widened = [each._replace(shares=shares) for each, shares in zip(compiled, padded, strict=True)]
    return widened, of_nodes, of_edges


def step_rows(probabilities: Floats) -> Floats:
    """Rows of `Rules.steps` from rows of a schedule's table."""
    thresholds = np.cumsum(probabilities, axis=1)
    # Rounding must not leave a sliver to the kinds after the last possible one.
    thresholds[thresholds >= thresholds[:, -1:]] = 2.0
    with np.errstate(divide="ignore"):
        return np.hstack([probabilities, thresholds, 0.0 - np.log2(probabilities)])


@lru_cache(maxsize=4)
def _steps(schedule: Schedule) -> Floats:
    beyond = schedule.table[-1:] if schedule.unbounded else np.eye(1, len(_EMPTY_GRAPH_STEPS))
    return step_rows(np.vstack([_EMPTY_GRAPH_STEPS, schedule.table, beyond]))


def _rules(chain: ChainDefinition, of_nodes: ColumnList, of_edges: ColumnList) -> Rules:
    roles = records(state.ROLE_COUNT, state.ROLE)
    choices = {
        state.LEAVER: chain.removal,
        state.SOURCE: chain.new_edge.source,
        state.TARGET: chain.new_edge.target,
    }
    stops = [np.ones(1), np.ones(1)]
    for side, attachment in ((state.OUTWARD, chain.attachment), (state.INWARD, chain.incoming)):
        _set_attachment(roles[side], attachment, of_nodes)
        if isinstance(attachment, laws.Attach):
            choices[side], stops[side] = attachment.to, stop_probabilities(attachment.links)
    _set_edge_removal(roles[state.LOST_EDGE], chain.edge_removal, of_nodes, of_edges)
    loops = chain.new_edge.loops
    looped = WeightColumn(laws.Uniform() if chain.multigraph else None)
    settings = record(
        state.SETTINGS,
        directed=chain.directed,
        multigraph=chain.multigraph,
        returning=chain.returning,
        loops=loops,
        loopless_column=of_nodes.index(looped) if loops else 0,
    )
    mixed = {role: _set_choice(roles[role], law, of_nodes) for role, law in choices.items()}
    shares = np.zeros((state.ROLE_COUNT, len(of_nodes.columns)))
    for role, parts in mixed.items():
        for column, share in parts:
            shares[role, column] += share
    longest = max(map(len, stops))
    padded = np.array([np.pad(table, (0, longest - len(table)), "edge") for table in stops])
    if isinstance(chain.schedule, Schedule):
        settings.edge_exponent = chain.schedule.edge_exponent
        settings.edge_scale = chain.schedule.edge_scale
        return Rules(settings, _steps(chain.schedule), roles, shares, padded)
    return Rules(settings, step_rows(np.array([_EMPTY_GRAPH_STEPS])), roles, shares, padded)


def _set_attachment(role: Record, law: laws.Attachment | None, of_nodes: ColumnList) -> None:
    if isinstance(law, laws.Independent):
        role.attachment = state.INDEPENDENT
        set_odds(role, law.q)
    elif isinstance(law, laws.BarabasiAlbert):
        role.attachment, role.links = state.SEQUENTIAL, law.links
        role.column = of_nodes.index(WeightColumn(_BY_DEGREE))
    elif isinstance(law, laws.Attach):
        role.attachment = state.UNIFORM_SET if law.to == laws.Uniform() else state.WEIGHTED_SET


def _set_edge_removal(
    role: Record, law: laws.EdgeRemoval, of_nodes: ColumnList, of_edges: ColumnList
) -> None:
    if isinstance(law, laws.Ageing | laws.ByAge):
        role.chosen_by, role.column = state.BY_EDGE_WEIGHT, of_edges.index(WeightColumn(law))
    elif not isinstance(law, laws.Uniform):
        role.chosen_by = state.BY_NODE_WEIGHT
        role.column = of_nodes.index(WeightColumn(law, needs_an_edge=True))


def _set_choice(role: Record, law: laws.Choice, of_nodes: ColumnList) -> list[tuple[int, float]]:
    """Fill in a role, and return the columns that it mixes with their shares."""
    role.chosen_by = state.UNIFORMLY if law == laws.Uniform() else state.BY_NODE_WEIGHT
    mixture = law if isinstance(law, laws.Mixture) else laws.Mixture((law,), (1.0,))
    parts = []
    for part, share in zip(mixture.laws, mixture.shares, strict=True):
        if isinstance(part, laws.Triadic | laws.Copying):
            role.closure_share = min(share, 1 - 1e-12)
            role.closure_follows_direction = isinstance(part, laws.Copying)
        else:
            parts.append((of_nodes.index(WeightColumn(part)), share))
    return parts


def _describe(column: WeightColumn, spec: Record) -> Floats:
    """Fill in a column's record, and return its table."""
    law, spec.needs_an_edge = column.law, column.needs_an_edge
    if isinstance(law, laws.Preferential | laws.ByDegree):
        spec.kind, spec.degree = birth_order.DEGREE, _DEGREES[law.degree]
    if isinstance(law, laws.Preferential):
        spec.is_power, spec.exponent, spec.offset = True, law.exponent, law.offset
        table = np.empty(_TABULATED_DEGREES)
        _tabulate_power(table, float(law.exponent), float(law.offset))
        return table
    if isinstance(law, laws.ByAge):
        spec.kind = birth_order.AGE_BINS
    elif isinstance(law, laws.Ageing):
        spec.kind, spec.rate = birth_order.DECAY, 1.0 / law.half_life
    elif isinstance(law, laws.OfGraph):
        spec.kind = birth_order.GIVEN
    elif isinstance(law, laws.Uniform):
        spec.kind = birth_order.ONES
    elif law is None:
        spec.kind = birth_order.LOOPLESS
    return np.array(getattr(law, "weights", (1.0,)))


@kernel
def _tabulate_power(table: Floats, exponent: float, offset: float) -> None:
    for degree in range(len(table)):
        table[degree] = power_weight(degree, exponent, offset)


@lru_cache(maxsize=8)
def stop_probabilities(law: laws.Count) -> Floats:
    """The discrete hazard P(count = k | count >= k) for each k. The last holds for larger k."""
    if isinstance(law, laws.Fixed):
        return np.append(np.zeros(law.links), 1.0)
    if isinstance(law, laws.Counts) and law.tail:
        weights = np.array(law.weights)
        masses = np.append(weights[:-1], weights[-1] / (1.0 - law.tail))
        hazards: Floats = weights / np.cumsum(masses[::-1])[::-1]
        return hazards
    if isinstance(law, laws.Counts):
        weights = np.trim_zeros(np.array(law.weights), "b")
        stops: Floats = weights / np.cumsum(weights[::-1])[::-1]
        return stops
    if isinstance(law, laws.Poisson):
        counts = np.arange(2 * int(law.mean) + 256)
        ratios = law.mean / (counts + 1)
    else:
        length = 2 * law.mean + 40 * law.mean / law.shape + 256
        counts = np.arange(int(min(length, _LONGEST_COUNT_TABLE)))
        ratios = (counts + law.shape) / (counts + 1) * (law.mean / (law.mean + law.shape))
    # From the far end, the tail over the term is 1 + P(k + 1) / P(k) times the next such ratio.
    tail, tails = 1.0 / max(1.0 - float(ratios[-1]), 1e-12), []
    for ratio in ratios[::-1].tolist():
        tail = min(1.0 + ratio * tail, 1e300)
        tails.append(tail)
    return np.reciprocal(np.array(tails[::-1], np.float64))
