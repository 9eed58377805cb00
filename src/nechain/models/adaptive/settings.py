"""The settings of the adaptive model, and the processes that they describe."""

import datetime as dt
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec.structs import force_setattr, replace

from nechain.history.history import History
from nechain.history.times import TimeGrid, format_time, is_dated, parse_time, unit_seconds
from nechain.models.adaptive import clock
from nechain.models.adaptive.messages.process import MessageProcess
from nechain.models.adaptive.messages.settings import FAST as FAST_MESSAGES
from nechain.models.adaptive.messages.settings import MessageSettings
from nechain.models.adaptive.ticks.process import TickProcess
from nechain.models.adaptive.ticks.settings import (
    FAST_SAMPLES,
    FAST_STATES,
    SAMPLES,
    STATES,
    TickSettings,
)
from nechain.models.process import Steps
from nechain.support.errors import ModelError
lazy from nechain.models.link_prediction.predictor import LinkPredictor, Use

type Stream = Literal["messages", "samples", "states"]
type AdaptiveProcess = MessageProcess | TickProcess


class AdaptiveSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A setting that is None is inferred from a whole history by `settled`."""

    stream: Stream | None = None
    grid: TimeGrid | None = None
    interval: Annotated[int, msgspec.Meta(ge=1, le=clock.LONGEST)] | None = None
    day: Annotated[int, msgspec.Meta(ge=0, le=clock.LONGEST)] | None = None
    learn_until: int | float | str | None = None
    messages: MessageSettings = MessageSettings()
    samples: TickSettings = SAMPLES
    states: TickSettings = STATES

    def __post_init__(self) -> None:
        until: Any = self.learn_until
        if isinstance(until, np.generic):
            force_setattr(self, "learn_until", format_time(until))
        elif isinstance(until, dt.date):
            force_setattr(self, "learn_until", until.isoformat())

    @classmethod
    def fast(cls, **settings: Any) -> Self:
        """The same model with few features and no hidden layer: quicker, and less sharp."""
        return replace(
            cls(messages=FAST_MESSAGES, samples=FAST_SAMPLES, states=FAST_STATES), **settings
        )

    def settled(self, history: History, grid: TimeGrid | None = None) -> Self:
        """This model with every setting fixed, as it would be for this history.

        `grid` is the one to use unless the model has its own; by default it is the coarsest.
        """
        self._check()
        grid, until = self.grid or grid or TimeGrid.of(history.times), self.learn_until
        if until is not None:
            until = format_time(parse_time(until, history.times, last=True))
        return replace(
            self,
            stream=self.stream or _stream_of(history),
            grid=grid,
            interval=self.interval or clock.usual_gap(history, grid),
            day=clock.stamps_in_a_day(history.times, grid) if self.day is None else self.day,
            learn_until=until,
        )

    def steps(self, history: History) -> Steps:
        """A history as the processes of this settled model take it."""
        return Steps(self.settled_grid.stamps(history.times), history.net().table)

    def process(self, *, directed: bool, multigraph: bool = False) -> AdaptiveProcess:
        """A fresh run of this settled model, which writes, reads, scores and draws steps."""
        self._check()
        if self.stream is None:
            raise ModelError("the kind of stream is not set; call `settled` with a history first")
        if self.stream == "messages":
            return MessageProcess(
                self.messages,
                directed=directed,
                day=self.day or 0,
                learn_until=self._last_learnt_stamp(),
            )
        return TickProcess(
            self.states if self.stream == "states" else self.samples,
            directed=directed,
            multigraph=multigraph,
            stateful=self.stream == "states",
            interval=self.interval or 1,
            learn_until=self._last_learnt_stamp(),
        )

    def link_predictor(self, history: History) -> LinkPredictor:
        """A link predictor that has read a history, and can be asked and fed more."""
        predictor = self._new_link_predictor(history, "kept")
        predictor.feed(history)
        return predictor

    @property
    def settled_grid(self) -> TimeGrid:
        """The map between times and stamps."""
        if self.grid is None:
            raise ModelError("the grid of times is not set; call `settled` with a history first")
        return self.grid

    def _new_link_predictor(self, like: History, use: Use) -> LinkPredictor:
        self._check()
        day = None
        if self.day is not None:
            grid = self.grid or TimeGrid.of(like.times, coarsest=False)
            stamp = grid.spacing / 10 ** (grid.decimals or 0) if grid.is_linear else 0.0
            times = np.zeros(0, grid.dtype)
            day = self.day * stamp * (float(unit_seconds(times)) if is_dated(times) else 1.0)
        return LinkPredictor(like, use, learn_until=self.learn_until, day=day)

    def _last_learnt_stamp(self) -> int | None:
        if self.learn_until is None:
            return None
        grid = self.settled_grid
        time = parse_time(self.learn_until, np.zeros(0, grid.dtype), last=True)
        return int(clock.stamps_until(np.array([time]), grid)[0])

    def _check(self) -> None:
        """Hold every setting to its limits, which msgspec does only when it decodes."""
        try:
            msgspec.convert(msgspec.to_builtins(self), type(self))
        except (msgspec.ValidationError, TypeError) as error:
            raise ModelError(f"a setting of the adaptive model is invalid: {error}") from None
        grid = self.grid
        if grid is not None and not (
            grid.dtype in clock.TIME_TYPES
            and 0 <= grid.phase < grid.spacing < 2**63
            and (grid.decimals is None or (grid.dtype == "float64" and 0 <= grid.decimals < 20))
        ):
            raise ModelError(f"the adaptive model's grid of times is invalid: {grid}")

    def __repr__(self) -> str:
        streams = self.messages, self.samples, self.states
        is_fast = streams == (FAST_MESSAGES, FAST_SAMPLES, FAST_STATES)
        default = self.fast() if is_fast else type(self)()
        shown = [
            f"{name}={getattr(self, name)!r}"
            for name in self.__struct_fields__
            if getattr(self, name) != getattr(default, name)
        ]
        return f"{type(self).__name__}{'.fast' * is_fast}({', '.join(shown)})"


def _stream_of(history: History) -> Stream:
    if history.kind != "contacts" or not history.table.only_contacts():
        return "states"
    return "messages" if history.sampling_interval is None else "samples"
