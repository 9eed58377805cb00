"""What the user asked of a fit: which laws to try, with which priors, and how hard."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from nechain.inference.fitting.families import Family
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.laws import Law
from nechain.models.chain.schedule import GraphSchedule, Schedule
from nechain.support.errors import InputError

type Option = str | Law | Family | Schedule | GraphSchedule
type Options = Option | Sequence[Option] | None

# Among a role's options, this stands for the usual comparison.
STANDARD = "standard"


class SearchBudget(NamedTuple):
    """How long a fit may take."""

    is_quick: bool  # whether it tries fewer laws
    sampled_choices: int  # laws are first fitted to so many
    refits: bool  # whether the leaders are then fitted to all the choices


QUICK, THOROUGH = SearchBudget(True, 4_000, False), SearchBudget(False, 20_000, True)
DEFAULT = SearchBudget(False, 10_000, True)
# What the default becomes for the standard comparison, past LONG transitions and links.
SAMPLED, LONG = SearchBudget(False, 20_000, False), 500_000


@dataclass(frozen=True)
class Specification:
    """A role without options gets the standard comparison."""

    budget: SearchBudget
    options: Mapping[str, tuple[Option, ...]] = field(default_factory=dict)
    priors: Mapping[str, Any] = field(default_factory=dict)
    n_max: int | None = None

    def of(self, role: str) -> tuple[Option, ...]:
        """The options for a role."""
        return self.options.get(role, (STANDARD,))

    def choosing(self, **given: Any) -> Specification:
        """This specification with some roles' options replaced."""
        options = dict(self.options)
        for role, each in given.items():
            if each is not None:
                options[role] = tuple(each) if isinstance(each, list | tuple) else (each,)
                if not options[role]:
                    raise InputError(f"{role} needs at least one law to try")
        return replace(self, options=options)

    def quickened(self) -> Specification:
        """This specification, with the effort of a quick fit."""
        return replace(self, budget=QUICK)

    def also_trying(self, chain: ChainDefinition) -> Specification:
        """This specification with each of a chain's laws as one more option for its role."""
        if not isinstance(chain, ChainDefinition):
            raise InputError(f"a candidate must be a chain without phases, not {chain!r}")
        roles = ("schedule", "attachment", "incoming", "removal", "edge_removal")
        given = {role: getattr(chain, role) for role in roles}
        given |= {"source": chain.new_edge.source, "target": chain.new_edge.target}
        return self.choosing(**{role: (*self.of(role), law) for role, law in given.items() if law})

    def prior_bits(self, role: str) -> Callable[[dict[str, float]], float]:
        """-log2 of the prior density of a role's parameters. Those without a prior are flat."""

        def bits(values: dict[str, float]) -> float:
            total = 0.0
            for name, value in values.items():
                prior = self.priors.get(name if "." in name else f"{role}.{name}")
                prior = self.priors.get(name.rpartition(".")[2]) if prior is None else prior
                total -= 0.0 if prior is None else _log_density(prior, value)
            return total / math.log(2)

        return bits


def _log_density(prior: Any, value: float) -> float:
    if isinstance(prior, tuple | list):
        mean, deviation = prior
        return -0.5 * float((value - mean) / deviation) ** 2
    return float(getattr(prior, "logpdf", prior)(value))


def check_priors(priors: Mapping[str, Any]) -> None:
    """Refuse what is not a prior."""
    for name, prior in priors.items():
        if name == "schedule":
            if not isinstance(prior, int | float) or not 0 <= prior < math.inf:
                raise InputError("the schedule's prior is a number of made-up steps, from 0 up")
        elif isinstance(prior, tuple | list):
            if len(prior) != 2 or not (math.isfinite(prior[0]) and 0 < prior[1] < math.inf):
                raise InputError(f"the prior of {name} needs a mean and a positive deviation")
        elif not callable(getattr(prior, "logpdf", prior)):
            raise InputError(
                f"the prior of {name} must be (mean, deviation), a SciPy distribution or a "
                f"function that gives a log density, not {prior!r}"
            )


def unknown_law(role: str, name: object, known: Sequence[str]) -> InputError:
    """The error for an option that a role does not have."""
    return InputError(f"{name!r} is not a law for {role}; choose from {', '.join(known)}")
