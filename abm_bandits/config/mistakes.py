"""What to say when something else is passed in a scenario's place."""

from typing import Any

import mesa

from abm_bandits.agents.controllers import Police, Seller
from abm_bandits.agents.unit import Unit
from abm_bandits.core.errors import InputError
from abm_bandits.engine.arrivals import Arrivals
from abm_bandits.learners.base import BlockLearner
from abm_bandits.learners.custom import Learner, Policy
from abm_bandits.networks.network import Network
from abm_bandits.worlds.model import BanditModel


def not_a_scenario(given: Any) -> InputError:
    cls = given if isinstance(given, type) else type(given)
    name = cls.__name__
    what = f"the class {name}" if given is cls else f"a value of type {name}"
    fix = "give a shipped name such as 'hawker', a TOML file, a dict of tables or a World class"
    if isinstance(given, BanditModel):
        return InputError(f"a study builds a model for each run, so give it the class {name}")
    homes = {Unit: "agent", Seller: "seller", Police: "police", Arrivals: "arrival_process"}
    if key := next((key for base, key in homes.items() if issubclass(cls, base)), None):
        fix += f", and pass {key}={name} beside it"
    elif issubclass(cls, mesa.Model | mesa.Agent):
        fix += (
            ". A study plays the day itself, so put your rules in a Buyer or Neighborhood class, "
            "passed as agent=, in a Seller or Police class, passed as seller= or police=, or in a "
            "subclass of HawkerMarket, PolicingCity or BanditModel"
        )
    elif issubclass(cls, Policy | Learner | BlockLearner):
        fix += f", and pass learners=[{name}] beside it"
    elif issubclass(cls, Network) or cls.__module__.startswith(("networkx", "pandas", "scipy")):
        fix += ", and pass this beside it as network="
    return InputError(f"{what} is not a scenario; {fix}")
