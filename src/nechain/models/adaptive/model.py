"""The adaptive model as users call it."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.history.history import History
from nechain.models.adaptive.outlook import Outlook
from nechain.models.adaptive.settings import AdaptiveSettings
from nechain.models.score import Score
from nechain.support.arrays import Floats


class Adaptive(AdaptiveSettings, frozen=True):
    """A model with memory that learns as it reads, with no training pass.

    It holds only settings, so each call starts afresh. Those left as None are inferred from the
    whole history; `settled` shows and fixes them.

    Args:
        stream: "messages", "samples" (contacts seen at a fixed interval) or "states".
        grid: The unit and origin of time. Times become whole numbers of it, called stamps.
        interval: The stamps in one tick of samples or states.
        day: The stamps in a day, or 0 for times without a calendar.
        learn_until: No weight is updated after this time, though counts and recency go on.
        messages: The features, sizes and rates for messages.
        samples: Those for sampled contacts.
        states: Those for events, spells and snapshots.
    """

    def score(self, history: History) -> Score:
        """The bits that each step and each event costs, given all that came before it."""
        return self.outlook(history).score

    def score_pairs(self, history: History, queries: Any, *, given_source: bool = True) -> Floats:
        """log2 P(target | source), or log2 P(source, target), for each row of `queries`.

        `queries` is a frame of time, source, target and perhaps edge_type. The probability is that
        of being the next contact or added edge, judged from the events strictly before the query's
        time. A label not seen by then gets P(new), shared among the estimated unseen nodes.
        """
        predictor = self._new_link_predictor(history, "targets" if given_source else "pairs")
        return predictor.score_pairs(queries, given_source=given_source, feeding=history)

    def score_targets(self, history: History, queries: Any) -> NDArray[np.float32]:
        """log2 P(target | source), with a row for each query and a column for each label.

        `queries` is a frame of time, source and perhaps edge_type. The columns are in the order of
        `history.labels`, and the values are those of `score_pairs`.
        """
        return self._new_link_predictor(history, "targets").score_targets(queries, feeding=history)

    def top_targets(self, history: History, queries: Any, count: int = 10) -> pl.DataFrame:
        """The likeliest targets of each query of `score_targets`, among the nodes seen by its time.

        Columns: query (its row, from 0), rank (from 1), target and probability.
        """
        predictor = self._new_link_predictor(history, "targets")
        return predictor.top_targets(queries, count, feeding=history)

    def outlook(self, history: History) -> Outlook:
        """What is likely to follow the end of a history."""
        return Outlook(self.settled(history), history)

    def simulate(self, steps: int, *, start: History, seed: int | None = None) -> History:
        """Learn from the history `start`, and draw so many steps more.

        Step 0 of the result is where `start` ends: its last graph, or its last contacts.
        """
        return self.outlook(start).simulate(steps, seed=seed)
