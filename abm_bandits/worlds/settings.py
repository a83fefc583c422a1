"""The keys of a scenario's `[world]` table that every world has."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, Field

from abm_bandits.agents.controllers import Seller
from abm_bandits.agents.runtime.controllers import Role
from abm_bandits.agents.runtime.population import Population
from abm_bandits.agents.runtime.schema import check_names
from abm_bandits.agents.unit import Unit
from abm_bandits.core.arrays import Floats
from abm_bandits.core.errors import BehaviorError, InputError
from abm_bandits.core.settings import Count, Positive, Settings
from abm_bandits.core.usercode import blamed, load_class
from abm_bandits.engine.arrivals import Arrivals
from abm_bandits.engine.world import World
from abm_bandits.networks.network import Network

Class = str | type


def _legal_arrivals(arrivals: int | float | str) -> int | float | str:
    if isinstance(arrivals, str) and not re.fullmatch(r"\d+ */ *[1-9]\d*", arrivals):
        raise ValueError(f"give a count, a share or a fraction such as '1/3', not {arrivals!r}")
    if isinstance(arrivals, int) and arrivals < 1:
        raise ValueError(f"at least one unit must arrive, not {arrivals}")
    if not isinstance(arrivals, int) and not 0 < _share(arrivals) <= 1:
        raise ValueError(f"give a whole count, or a share above 0 and up to 1, not {arrivals}")
    return arrivals


def _share(arrivals: float | str) -> float:
    top, _, bottom = str(arrivals).partition("/")
    return float(top) / float(bottom or 1)


ArrivalCount = Annotated[int | float | str, AfterValidator(_legal_arrivals)]


class WorldSettings(Settings):
    default_network: ClassVar[Mapping[str, Any]]

    arrivals: ArrivalCount = 1.0
    """How many units come each day: a count, or a share of the population."""
    arrival_process: Class | None = None
    agent: Class | Annotated[dict[Class, Positive], Field(min_length=1)] | None = None
    """The units' class, or several classes with their shares."""
    traits: dict[str, Any] = {}
    hold_days: Count = 1
    """For how many days each decision stands."""
    regret: bool = True
    """False skips the benchmarks, which saves time with slow agents."""

    @abstractmethod
    def build(self, network: Network) -> World:
        """The world on this network."""

    def with_classes(self, folder: Path | None) -> Self:
        """A copy that holds the classes themselves, sought in `folder` too, and not their names."""
        loaded: dict[str, Any] = {}
        for key in ("agent", "arrival_process", "seller", "police"):
            named = getattr(self, key, None)
            if isinstance(named, dict):
                loaded[key] = {load_class(name, folder): share for name, share in named.items()}
            elif named is not None:
                loaded[key] = load_class(named, folder)
        return self.model_copy(update=loaded)

    def population(self, network: Network, base: type[Unit], **defaults: Any) -> Population:
        named = self.agent if isinstance(self.agent, dict) else {self.agent or base: 1.0}
        shares = {load_class(name): share for name, share in named.items()}
        return Population(network, base, shares, self.traits, defaults)

    def shared_fields(self, network: Network) -> dict[str, Any]:
        """The arguments of `World` that these keys settle."""
        count = self.arrivals
        if not isinstance(count, int):
            count = max(1, round(_share(count) * network.units))
        if count > network.units:
            raise InputError(
                f"world.arrivals is {count}, more than the {network.units} units of the network"
            )
        check_names(process := subclass(self.arrival_process, Arrivals), Arrivals)
        return {
            "network": network,
            "arrivals": count,
            "arrival_process": process,
            "hold_days": self.hold_days,
            "score_regret": self.regret,
        }


def subclass(named: Class | None, base: Any) -> Any:
    """The named class, which must extend `base`, or `base` itself if none is named."""
    cls = load_class(named or base)
    if not issubclass(cls, base):
        raise InputError(f"{cls.__name__} must be a subclass of {base.__name__}")
    return cls


def ask_each_arm(controller: Any, prices: Any, arms: int) -> list[float]:
    """A seller's margin at each price, or the police's cost of each strategy."""
    hook, given = ("margin", prices) if isinstance(controller, Seller) else ("cost", range(arms))
    answers = [float(getattr(type(controller), hook)(controller, arm)) for arm in given]
    if not np.isfinite(answers).all():
        name = type(controller).__name__
        raise BehaviorError(f"{name}.{hook} must be finite, but gave {answers}")
    return answers


def arm_values(role: Role, prices: Any, arms: int) -> Floats:
    with blamed(lambda: "before day 1"):
        return np.array(ask_each_arm(role.stand_in(), prices, arms))
