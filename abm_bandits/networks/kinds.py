"""From whatever a user gives as a network to the settings that build it."""

from collections.abc import Mapping
from typing import Any, Protocol

from abm_bandits.core.errors import unknown
from abm_bandits.networks.generate.generators import Blocks, City, Geometric, Listed
from abm_bandits.networks.network import Network

GENERATED: dict[str, Any] = {
    "city": City,
    "geometric": Geometric,
    "blocks": Blocks,
    "listed": Listed,
}


class NetworkSettings(Protocol):
    @property
    def seed(self) -> int: ...

    def build(self) -> Network: ...


def network_settings(table: Mapping[str, Any]) -> NetworkSettings:
    """Check a scenario's `[network]` table."""
    kind = table.get("kind", "file" if "source" in table else "city")
    if kind == "file":
        # The readers import pandas and networkx, which a generated network does without.
        from abm_bandits.networks.read.imported import ImportedNetwork

        return ImportedNetwork.parse(table, "network.")
    if not isinstance(kind, str) or kind not in GENERATED:
        raise unknown("network.kind", kind, [*GENERATED, "file"])
    return GENERATED[kind].parse(table, "network.")


def as_network(network: Any) -> Network:
    """A `Network` from one, from a `[network]` table, or from a file, graph, matrix or frame."""
    if isinstance(network, Network):
        return network
    return network_settings(
        network if isinstance(network, Mapping) else {"source": network}
    ).build()
