"""The result of `explain`: its tables, how it shows itself, and the file that holds it."""

import html
import os
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.inference.explanation.attribution import block_means, interval
from nechain.inference.explanation.logit import choice_bits
from nechain.inference.explanation.observations import choosable, sampled, sampling_for_bits
from nechain.models.relational.choices import ENDS, Choices, Statistic
from nechain.models.relational.covariates import GROUPS
from nechain.models.relational.design import BASELINE
from nechain.models.relational.model import EventModel
from nechain.models.relational.sequence import event_sequence
from nechain.support.atomic import atomic_write
from nechain.support.errors import ModelError
from nechain.support.versions import check_version
from nechain.support.wording import counted, first_line, printable, quoted
from nechain.theory.estimate import CONFIDENCE, Estimate

_FORMAT, _VERSION = "nechain explanation", 1
_MOST_SCORED = 5000
_SCREEN_WIDTH = 100


class Mechanism(msgspec.Struct, frozen=True):
    """A row of `Explanation.mechanisms`."""

    mechanism: str
    present: bool
    bits: float
    lower: float
    upper: float
    sentence: str


class Coefficient(msgspec.Struct, frozen=True):
    """A row of `Explanation.table`."""

    mechanism: str
    effect: str
    estimate: float
    error: float
    lower: float
    upper: float


class Explanation(msgspec.Struct, frozen=True, kw_only=True):
    """The mechanisms behind a history, and the relational event model that measures them."""

    verdicts: list[Mechanism]
    coefficients: list[Coefficient]
    model: EventModel
    has_integer_labels: bool
    # The contacts, or the ties that formed, and how many of them the mechanisms were judged on.
    events: int
    held_out_events: int
    # What a held-out event costs with no mechanism: its two nodes and, if ties last, their ends.
    baseline_bits: float
    notes: list[str]
    seed: int

    @property
    def mechanisms(self) -> pl.DataFrame:
        """Each mechanism's verdict, held-out bits per event with a 95% interval, and sentence."""
        return _frame(self.verdicts, Mechanism)

    @property
    def table(self) -> pl.DataFrame:
        """The coefficients, as log odds, with errors that allow for bursts and 95% intervals."""
        return _frame(self.coefficients, Coefficient)

    @property
    def groups(self) -> pl.DataFrame:
        """Each node's group, numbered from 1 by size. It is empty unless groups are present."""
        groups = self.model.groups if GROUPS in self.present else {}
        frame = pl.DataFrame(
            [[*groups], [*groups.values()]], {"node": str, "group": int}, orient="col"
        )
        return frame.cast({"node": pl.Int64}) if self.has_integer_labels else frame

    @property
    def present(self) -> list[str]:
        """The mechanisms that were found, from the one that saves the most bits."""
        return [row.mechanism for row in self.verdicts if row.present]

    @property
    def bits(self) -> float:
        """The held-out saving of all the mechanisms, in bits per event."""
        return sum(row.bits for row in self.verdicts)

    @property
    def event_noun(self) -> str:
        """What the model's events are called."""
        return "tie" if self.model.structure.lasting else "contact"

    @property
    def rhythms(self) -> dict[str, list[Coefficient]]:
        """The log factor of each hour and each day, under "daily" and "weekly", where found."""
        slots: dict[str, list[Coefficient]] = {}
        for row in self.coefficients:
            if row.mechanism == "rhythm":
                slots.setdefault("weekly" if "day" in row.effect else "daily", []).append(row)
        # The model's weeks start on a Thursday, as Unix time does.
        slots.get("weekly", []).sort(key=lambda row: row.effect[:3] not in ("Mon", "Tue", "Wed"))
        return slots

    @property
    def has_hazard(self) -> bool:
        """Whether ties were seen to end, so that the bits include when they do."""
        return any(row.effect.startswith("hazard:") for row in self.coefficients)

    def score(
        self, history: History, *, statistics: Mapping[str, Statistic] | None = None, seed: int = 0
    ) -> Estimate:
        """The bits per event that this model saves on a history's sources and targets.

        The saving is over a uniform choice among the nodes at risk. A model with your own
        `statistics` needs them again, and one with attributes needs a history that has them.
        """
        sequence, model = event_sequence(history, seed), self.model
        model.check_suits(sequence.structure)
        positions = sampled(choosable(sequence), _MOST_SCORED, seed)
        covariates, scales = model.covariates(history), np.array(model.time_scales)
        savings, lacking = {}, set(model.estimates) - {"rhythm", "persistence", BASELINE}
        for end in ENDS:
            choices = Choices.of(end, sequence, scales, positions, sampling_for_bits(), seed)
            design = choices.design(covariates, choices.user_terms(history, statistics or {}))
            saved = choice_bits(design, {}) - choice_bits(design, model.coefficients)
            savings[end] = block_means(saved) / len(positions)
            lacking -= design.mechanisms
        if lacking:
            raise ModelError(f"the model needs {quoted(min(lacking))}, which was not given")
        return Estimate(
            *interval(savings["source"] + savings["target"]),
            method="sampled risk sets",
            level=CONFIDENCE,
            unit="bits per event",
            parts={end: float(saved.mean()) for end, saved in savings.items()},
            seed=seed,
        )

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write the model and its findings as JSON, for `load_explanation`."""
        with atomic_write(path, overwrite=overwrite) as file:
            file.write(self.to_json())

    def to_json(self) -> bytes:
        """The content of the file that `save` writes."""
        content = {"format": _FORMAT, "version": _VERSION} | msgspec.to_builtins(self)
        return msgspec.json.format(msgspec.json.encode(content)) + b"\n"

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain values, for JSON."""
        return {
            "mechanisms": self.mechanisms.to_dicts(),
            "table": self.table.to_dicts(),
            "groups": self.groups.to_dicts(),
            "bits": self.bits,
        } | {
            name: getattr(self, name)
            for name in ("baseline_bits", "events", "held_out_events", "notes", "seed")
        }

    def summary(self) -> str:
        """One sentence on the mechanisms together."""
        event = self.event_noun
        judged = f"the last {self.held_out_events:,} of {counted(self.events, event)}"
        if not self.present:
            return f"No mechanism helps to predict {judged}."
        verb = "saves" if len(self.present) == 1 else "save"
        subject = counted(len(self.present), "mechanism")
        return f"{subject} {verb} {self.bits:.2f} bits per {event} on {judged}."

    def __str__(self) -> str:
        names = [printable(row.mechanism, 30) for row in self.verdicts]
        width = max(map(len, [*names, "mechanism"]))
        lines = [self.summary(), "", f"{'mechanism':{width}}  {'bits':>6}  95% interval"]
        for name, row in zip(names, self.verdicts, strict=True):
            if row.present:
                start = (
                    f"{name:{width}}  {row.bits:6.3f}  {f'{row.lower:.3f} to {row.upper:.3f}':16}  "
                )
                indent = " " * len(start)
                words = printable(row.sentence)
                lines += textwrap.wrap(
                    words, _SCREEN_WIDTH, initial_indent=start, subsequent_indent=indent
                )
        absent = [name for name, row in zip(names, self.verdicts, strict=True) if not row.present]
        lines = lines if self.present else lines[:1]
        return "\n".join(lines + ["", f"Not found: {', '.join(absent)}."] * bool(absent))

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        with pl.Config(tbl_rows=-1, fmt_str_lengths=300, float_precision=3):
            return f"<p>{html.escape(self.summary())}</p>{self.mechanisms._repr_html_()}"


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


def load_explanation(path: str | os.PathLike[str]) -> Explanation:
    """Read what `Explanation.save` wrote."""
    content = Path(path).read_bytes()
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format != _FORMAT:
            raise ModelError(f"{path} is not a model that `explain` saved")
        check_version(header.version, _VERSION, str(path), ModelError)
        return msgspec.json.decode(content, type=Explanation)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ModelError(
            f"{path} is not a model that `explain` saved: {first_line(error)}"
        ) from None


def _frame(rows: list[Any], row_type: type[msgspec.Struct]) -> pl.DataFrame:
    schema = {field.name: field.type for field in msgspec.structs.fields(row_type)}
    return pl.DataFrame(msgspec.to_builtins(rows), schema)
