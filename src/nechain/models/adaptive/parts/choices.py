"""Decisions whose probabilities a network gives, and from whose outcomes it learns."""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.decisions import flag
from nechain.engine.jit import routine
from nechain.engine.lanes import WIDTH, Cells, load, spread, store
from nechain.engine.rough import exp2_lanes, logistic
from nechain.models.adaptive.parts.network import learn, score_rows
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
def learnt_flag(channel: Channel, network: Record, cells: Cells, observed: bool) -> bool:
    """Yes or no, with the first row's score as the log odds."""
    score_rows(network, cells, 1)
    probability = logistic(cells[network.scores])
    outcome = flag(channel, probability, observed)
    cells[network.errors] = probability - outcome
    learn(network, cells, 1)
    return outcome
