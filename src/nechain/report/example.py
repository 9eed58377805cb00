"""The history that `nechain analyze` simulates when it is given no data: messages in an office.

It is drawn by plain rules that share nothing with the models that are to find them.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.support.arrays import Ints

_HOUR = 3600
# The first day is a Monday.
_START, _DAYS = np.datetime64("2025-03-03T00:00:00", "s"), 42
_TEAMS, _TEAM_SIZE = ("design", "sales", "support", "legal"), 15
_PEOPLE = len(_TEAMS) * _TEAM_SIZE
_FIRST_MESSAGES, _SHARE_IN_TEAM = 5000, 0.8
_BY_HOUR = (1, 1, 1, 1, 1, 1, 2, 6, 14, 24, 30, 26, 14, 18, 26, 24, 18, 10, 5, 3, 2, 2, 1, 1)
_BY_DAY = (10, 11, 11, 10, 8, 2, 2)
_REPLY_SHARES, _MEAN_REPLY_DELAY = (0.2, 0.55), 15 * 60
_INCIDENT_MESSAGES, _CULPRIT = 60, 2 * _TEAM_SIZE + 6

# When replies become more common, and the start and the end of the incident.
CHANGE = _START + np.timedelta64(21, "D")
INCIDENT = (_START + np.timedelta64(31 * 24 + 3, "h")) + np.array([0, 10], "m8[m]")


def example(*, seed: int = 1) -> History:
    """Six weeks of simulated messages among 60 people.

    They have four teams, replies, office hours, a lasting change and an incident. The history's
    notes say when those two were planted, and each label starts with its team.
    """
    rng = np.random.default_rng(seed)
    rounds = [_first_messages(rng)]
    while rounds[-1].size:
        rounds.append(_replies(rounds[-1], rng))
    time, source, target = np.hstack([*rounds, _incident(rng)])
    labels = pl.Series([f"{team}-{n + 1}" for team in _TEAMS for n in range(_TEAM_SIZE)])
    messages = pl.DataFrame(
        {
            "time": (_START + time.astype("m8[s]")).astype("M8[us]"),
            "source": labels.gather(source),
            "target": labels.gather(target),
        }
    )
    note = (
        f"simulated messages in four teams, with more replies from {CHANGE.astype('M8[D]')} and "
        f"a hijacked account on {INCIDENT[0].astype('M8[D]')}; give a file as DATA to analyze "
        "your own history"
    )
    history = History.from_frame(messages.sort(pl.all()), kind="contacts", directed=True)
    return replace(history, notes=(note,), seed=seed)


def _first_messages(rng: np.random.Generator) -> Ints:
    """Rows of seconds, sources and targets. Some people write more than others."""
    rates = np.outer(np.resize(_BY_DAY, _DAYS), _BY_HOUR).ravel()
    hours = rng.choice(len(rates), _FIRST_MESSAGES, p=rates / rates.sum())
    activity = rng.lognormal(0, 0.5, _PEOPLE)
    source = rng.choice(_PEOPLE, _FIRST_MESSAGES, p=activity / activity.sum())
    team, seat = np.divmod(source, _TEAM_SIZE)
    teammate = team * _TEAM_SIZE + (seat + rng.integers(1, _TEAM_SIZE, len(seat))) % _TEAM_SIZE
    target = np.where(rng.random(len(seat)) < _SHARE_IN_TEAM, teammate, _anyone_but(source, rng))
    return np.stack([hours * _HOUR + rng.integers(_HOUR, size=len(hours)), source, target])


def _replies(sent: Ints, rng: np.random.Generator) -> Ints:
    shares = np.where(sent[0] < _seconds(CHANGE), *_REPLY_SHARES)
    time, source, target = sent[:, rng.random(len(shares)) < shares]
    return np.stack([time + rng.geometric(1 / _MEAN_REPLY_DELAY, len(time)), target, source])


def _incident(rng: np.random.Generator) -> Ints:
    """One account writes to everyone, in the night."""
    source = np.full(_INCIDENT_MESSAGES, _CULPRIT)
    time = rng.integers(_seconds(INCIDENT[0]), _seconds(INCIDENT[1]), len(source))
    return np.stack([time, source, _anyone_but(source, rng)])


def _anyone_but(people: Ints, rng: np.random.Generator) -> Ints:
    return (people + rng.integers(1, _PEOPLE, len(people))) % _PEOPLE


def _seconds(moment: np.datetime64) -> int:
    return int((moment - _START) / np.timedelta64(1, "s"))
