"""nechain fit: fit chains to histories and rank their laws."""

from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import msgspec
from cyclopts import Group, Parameter

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import HYPHENS, ForceFlag, JsonFlag, Switch, print_json, print_notes
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.inference.fitting import display
from nechain.inference.fitting.fit import fit as fit_histories
from nechain.models.chain import files
from nechain.support.atomic import atomic_write
from nechain.support.errors import InputError

_LAWS = Group.create_ordered(
    "Laws",
    help="Each takes names to try instead of the standard ones, separated by commas. A node is "
    "chosen by uniform, preferential, preferential_in, preferential_out, ageing, age_power, "
    "triadic, copying, or a mixture such as preferential+triadic.",
)


def _law(text: str) -> Parameter:
    return Parameter(help=text, group=_LAWS, show_default=False)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class LawOptions:
    """The laws to try for each role."""

    schedule: Annotated[
        str | None,
        _law("constant, smooth or per_size; add +edges to let edge steps follow the edges."),
    ] = None
    attachment: Annotated[
        str | None, _law("Whom a new node links to; also independent or barabasi_albert.")
    ] = None
    links: Annotated[
        str | None, _law("How many links: fixed, poisson, negative_binomial or counts.")
    ] = None
    incoming: Annotated[str | None, _law("Who links to a new node, if edges are directed.")] = None
    incoming_links: Annotated[str | None, _law("How many do.")] = None
    removal: Annotated[str | None, _law("Which node leaves.")] = None
    source: Annotated[str | None, _law("A new edge's source.")] = None
    target: Annotated[str | None, _law("A new edge's target.")] = None
    edge_removal: Annotated[str | None, _law("Which edge goes.")] = None

    def names(self) -> dict[str, Any]:
        """The names for each role that was given any."""
        given = {role.name: getattr(self, role.name) for role in fields(self)}
        return {role: _listed(text) for role, text in given.items() if text is not None}


_STANDARD_LAWS = LawOptions()


def fit(
    data: DataPath,
    /,
    *more: str,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    check: Switch = False,
    runs: int = 19,
    held_out: float = 0.2,
    seed: int | None = None,
    changes: Annotated[str | None, HYPHENS] = None,
    period: str | None = None,
    prior: Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)] = (),
    against: Annotated[tuple[Path, ...], Parameter(negative=(), show_default=False)] = (),
    n_max: int | None = None,
    quick: Switch = False,
    thorough: Switch = False,
    laws: LawOptions = _STANDARD_LAWS,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Fit a chain to a history, and rank the laws for each of its choices by description length.

    Example: nechain fit routes.tar.xz --exclude 1998-12-29..1999-01-11 --check -o routes.toml

    Parameters
    ----------
    more
        More histories of the same process, fitted together with the first.
    output
        Save the fitted chain as a TOML model file.
    check
        Hold simulations of the fit against the data, and cost a held-out final part.
    runs
        The number of simulations for --check.
    held_out
        The share of the history that --check holds out.
    seed
        Fixes the simulations of --check. The fit itself is not random.
    changes
        The times at which the laws change, separated by commas; or auto, to find them.
    period
        The changes repeat with this period, such as 1d or 7d.
    prior
        A normal prior as NAME=MEAN,DEVIATION, such as exponent=1,0.2; or schedule=STEPS, made-up
        steps of each kind at each size. May be repeated.
    against
        A model file whose laws join the ranking. May be repeated.
    n_max
        The largest size that the chain allows. Without it, every size stays possible.
    quick
        Try fewer laws, on a sample of the steps.
    thorough
        Fit all the steps, even of a history so long that the default takes a sample.
    """
    priors = dict(map(_prior, prior))
    candidates: Any = [files.load(path) for path in against]
    with ExitStack() as stack:
        # Opened first, so that a name that cannot be written is refused before the work.
        stream = output and stack.enter_context(atomic_write(output, overwrite=force))
        executor = stack.enter_context(parallel.executor())
        result = fit_histories(
            [load(path, options) for path in (data, *more)],
            **laws.names(),
            candidates=candidates,
            priors=priors,
            n_max=n_max,
            changes="auto" if changes == "auto" else _listed(changes) if changes else (),
            period=period,
            quick=quick,
            thorough=thorough,
        )
        goodness = None
        if check:
            goodness = result.check(runs=runs, held_out=held_out, seed=seed, executor=executor)
        if stream:
            stream.write(files.to_toml(result.model).encode())
    failures = goodness.failures(result) if goodness else result.failures
    print_notes(result.notes)
    if json:
        model = msgspec.to_builtins(files.to_file(result.model))
        print_json(
            display.as_data(result, failures)
            | {"model": model, "check": goodness and goodness.to_dict()}
        )
    else:
        print(display.as_text(result, failures), *([goodness] if goodness else []), sep="\n\n")


def _listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _prior(text: str) -> tuple[str, Any]:
    name, _, numbers = text.partition("=")
    try:
        first, *rest = map(float, numbers.split(","))
    except ValueError:
        raise InputError(f"write a prior as NAME=MEAN,DEVIATION, not {text!r}") from None
    return name, first if name == "schedule" and not rest else (first, *rest)
