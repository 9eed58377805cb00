"""Decisions whose probabilities a network gives, and from whose outcomes it learns."""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.decisions import by_weight, flag
from nechain.engine.jit import routine
from nechain.engine.lanes import WIDTH, Cells, load, spread, store
from nechain.engine.rough import exp2_lanes, logistic
from nechain.models.adaptive.network import learn, score_rows
from nechain.support.arrays import Record


@routine
def weigh_rows(network: Record, cells: Cells, count: int) -> None:
    """Score the rows, and turn the scores into probabilities (a softmax), none of them zero.

    The probabilities replace the scores, and are copied to the errors: take one from the error of
    the row that came true, and the network is ready to `learn`.
    """
    score_rows(network, cells, count)
    scores = cells[network.scores : network.scores + count]
    highest = scores[0]
    for row in range(count):
        highest = max(highest, scores[row])
    for cell in range(network.scores, network.scores + count, WIDTH):
        store(cells, cell, exp2_lanes(load(cells, cell) - spread(highest)))
    whole = np.float32(0)
    for row in range(count):
        whole += scores[row]
    for row in range(0, count, WIDTH):
        shares = load(cells, network.scores + row) / spread(whole)
        store(cells, network.scores + row, shares)
        store(cells, network.errors + row, shares)


@routine
def choose_row(channel: Channel, network: Record, cells: Cells, count: int, observed: int) -> int:
    """One of the first `count` rows."""
    weigh_rows(network, cells, count)
    outcome = by_weight(channel, cells[network.scores : network.scores + count], count, observed)
    cells[network.errors + outcome] -= np.float32(1)
    learn(network, cells, count)
    return outcome


@routine
def learnt_flag(channel: Channel, network: Record, cells: Cells, observed: bool) -> bool:
    """Yes or no, with the first row's score as the log odds."""
    count = int(np.int64(1))  # A literal would compile the callees again.
    score_rows(network, cells, count)
    probability = logistic(cells[network.scores])
    outcome = flag(channel, probability, observed)
    cells[network.errors] = probability - outcome
    learn(network, cells, count)
    return outcome
