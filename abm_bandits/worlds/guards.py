"""What a Mesa model refuses, because the day would go on as if it had not happened."""

import dis
from collections.abc import Iterable
from types import CodeType
from typing import Any, NoReturn

from abm_bandits.agents.runtime.schema import is_users
from abm_bandits.core.errors import BehaviorError
from abm_bandits.networks.network import Network

_BY_NETWORK = "units, links and clusters are fixed by the network that the model is given"
_BY_DAY = "the day works it out; to change the reward, override reward() of the seller or police"
_BY_SEED = "a run's draws all follow from the rng and run that the model is given"
FIXED = {
    **dict.fromkeys(("graph", "network", "grid", "units", "buyers", "neighborhoods"), _BY_NETWORK),
    **dict.fromkeys(("reward", "total_reward", "revenue", "regret", "today", "optima"), _BY_DAY),
    **dict.fromkeys(("seed", "run"), _BY_SEED),
    **dict.fromkeys(
        ("learner", "controller", "seller", "police", "world", "store", "simulation"),
        "it is chosen when the model is built",
    ),
    **dict.fromkeys(("day", "measures"), "step() works it out"),
}
"""A model's attributes that cannot be set, with the reason."""


def refuse(name: str) -> NoReturn:
    raise BehaviorError(f"model.{name} cannot be set: {FIXED[name]}")


def is_read(name: str, classes: Iterable[type]) -> bool:
    """Whether the user's code in these classes reads an attribute of this name."""
    own = (base for cls in classes for base in cls.__mro__ if is_users(base))
    members = (member for base in own for member in vars(base).values())
    codes = [getattr(getattr(member, "fget", member), "__code__", None) for member in members]
    for code in codes:
        if isinstance(code, CodeType):
            codes += code.co_consts
            if any(
                i.opname == "LOAD_ATTR" and i.argval == name for i in dis.get_instructions(code)
            ):
                return True
    return False


class _Attributes(dict[str, Any]):
    """A node's or a link's. Users may add their own, but not change those that the day uses."""

    def __setitem__(self, name: str, value: Any) -> None:
        if name in ("weight", "cluster"):
            raise BehaviorError(f"a {name} in model.graph cannot be set: {_BY_NETWORK}")
        super().__setitem__(name, value)

    def update(self, *given: Any, **named: Any) -> None:
        for name, value in dict(*given, **named).items():
            self[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def fixed_graph(network: Network) -> Any:
    import networkx as nx

    source = network.graph()
    graph = type(source)()
    graph.node_attr_dict_factory = graph.edge_attr_dict_factory = _Attributes
    graph.add_nodes_from(source)
    graph.add_edges_from(source.edges)
    for node, attributes in source.nodes.items():
        dict.update(graph.nodes[node], attributes)
    for link, attributes in source.edges.items():
        dict.update(graph.edges[link], attributes)
    return nx.freeze(graph)
