"""Searches that ask for replays, so that one replay can serve several of them.

A search is a generator. It yields the costs that it wants worked out, is sent them, and in the end
returns its result.
"""

from collections.abc import Generator, Iterable
from typing import Any, NamedTuple

from nechain.support.arrays import Floats, Ints


class Request(NamedTuple):
    """The bits that some moves spend on one role under one law: for each, or else their sum."""

    role: str
    law: Any
    moves: Ints
    summed: bool = False


type Search[Result] = Generator[list[Request], list[Floats], Result]


def together[Result](searches: Iterable[Search[Result]]) -> Search[list[Result]]:
    """Run searches side by side, pooling their requests."""
    running = dict(enumerate(searches))
    answers: dict[int, Any] = dict.fromkeys(running)
    results: dict[int, Result] = {}
    while True:
        wanted = {}
        for place, answer in answers.items():
            try:
                wanted[place] = running[place].send(answer)
            except StopIteration as end:
                results[place] = end.value
        if not wanted:
            return [results[place] for place in running]
        costs = iter((yield [request for requests in wanted.values() for request in requests]))
        answers = {place: [next(costs) for _ in requests] for place, requests in wanted.items()}


def at_once[Result](result: Result) -> Search[Result]:
    """A search that needs no replay."""
    yield from ()
    return result
