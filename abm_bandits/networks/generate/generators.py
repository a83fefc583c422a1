"""The generated networks, each with the keys of a scenario's `[network]` table."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from abm_bandits.core.arrays import offsets
from abm_bandits.core.errors import InputError
from abm_bandits.core.limits import require_memory
from abm_bandits.core.settings import Count, NonNegative, Positive, Probability, Seed, Settings
from abm_bandits.core.streams import stream
from abm_bandits.networks.generate.pinned import CITY_SEED, GEOMETRIC_CLUSTERS, GEOMETRIC_SEED
from abm_bandits.networks.generate.random_links import covering_links, random_links, soft_links
from abm_bandits.networks.network import Network

CUTOFF = 4.0
"""Beyond this many link scales, the part of a link's chance that decays (under 1e-7) is dropped."""
Index = Annotated[int, Field(ge=0)]


class City(Settings):
    """Square blocks between roads, with links that grow rarer with distance (thesis eq. 4.5)."""

    kind: Literal["city"] = "city"
    size: Count = 900
    grid: Count | None = None
    """Blocks on each side. By default 3, or more to keep 100 units in a block."""
    road: Annotated[float, Field(ge=0, lt=0.5)] = 0.15
    link_scale: Positive = 0.2
    p_min: Probability = 0.0
    p_max: Probability = 0.3
    seed: Seed = CITY_SEED

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.p_min > self.p_max:
            raise ValueError(f"p_min ({self.p_min:g}) must not exceed p_max ({self.p_max:g})")
        return self

    def build(self) -> Network:
        grid = self.grid or max(3, round(math.sqrt(self.size / 100)))
        width, reach = 1 - 2 * self.road, CUTOFF * self.link_scale
        near = min(1.0, math.pi * (self.link_scale / (grid * width)) ** 2)
        _require_room(self.size, self.size**2 / 2 * (self.p_min + self.p_max * near))
        rng = stream(self.seed, 0, "network")
        block, within = np.divmod(rng.uniform(0, grid, (self.size, 2)), 1)
        square = (block[:, 1] * grid + block[:, 0]).astype(np.int64)
        order = np.argsort(square, kind="stable")
        points = (block + self.road + within * width)[order]
        inhabited, cluster = np.unique(square[order], return_inverse=True)
        # A pair links by the constant part p_min or, failing that, by the part that decays.
        extra = (self.p_max - self.p_min) / (1 - self.p_min) if self.p_min < 1 else 0.0
        links = soft_links(points, reach, self.link_scale, extra, rng)
        if self.p_min:
            links = np.unique(np.vstack((links, random_links(self.size, self.p_min, rng))), axis=0)
        corners = np.column_stack((inhabited % grid, inhabited // grid)) + self.road
        squares = np.column_stack((corners, np.full_like(corners, width)))
        return Network.from_links(
            links,
            cluster,
            coordinates=points,
            squares=squares,
            seed=self.seed,
            link_rule=(self.p_min, self.p_max, self.link_scale, reach),
        )


class Geometric(Settings):
    """Uniform points in [-sqrt(size), sqrt(size)]^2, linked within a radius (thesis 2.5.1)."""

    kind: Literal["geometric"] = "geometric"
    size: Count = 250
    radius: NonNegative = 1.3
    clusters: Count | None = None
    """How many spectral clusters of the positions. By default size^(2/3)."""
    seed: Seed = GEOMETRIC_SEED

    def build(self) -> Network:
        from scipy.spatial import cKDTree

        _require_room(self.size, self.size * min(math.pi * self.radius**2 / 8, self.size / 2))
        half = math.sqrt(self.size)
        points = stream(self.seed, 0, "network").uniform(-half, half, (self.size, 2))
        links = cKDTree(points).query_pairs(self.radius, output_type="ndarray")
        count = self.clusters or round(self.size ** (2 / 3))
        if (self.size, count, self.seed) == (250, 40, GEOMETRIC_SEED):
            cluster = np.array(GEOMETRIC_CLUSTERS.split(), dtype=int)
        else:
            from abm_bandits.networks.clustering.methods import spectral_clusters

            cluster = spectral_clusters(points, count, self.seed)
        rule = (0.0, 1.0, 1e150, self.radius)
        return Network.from_links(
            links, cluster, coordinates=points, seed=self.seed, link_rule=rule
        )


class Blocks(Settings):
    """A stochastic block model (thesis 3.7.1), or blocks with given numbers of links."""

    kind: Literal["blocks"] = "blocks"
    size: Count | None = None
    clusters: Count | None = None
    """By default 250 units fall into 40 clusters at random."""
    sizes: Annotated[list[Count], Field(min_length=1)] | None = None
    """Each cluster's units, in place of `size` and `clusters`."""
    within: Annotated[list[Probability], Field(min_length=1)] = [0.05, 0.1, 0.3, 0.5, 0.7]
    """The chances of a link inside a cluster. The clusters take them in turn."""
    between: Probability = 0.0
    links: list[Index] | None = None
    """Each cluster's exact number of links, in place of `within`."""
    linked: list[Index] | None = None
    """With `links`, how many of each cluster's units have one."""
    names: list[str] | None = None
    """The clusters' names."""
    seed: Seed = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        units, clusters = self._counts()
        if clusters > units:
            raise ValueError(f"{units} units cannot fill {clusters} clusters")
        if self.sizes is not None and (self.size or self.clusters):
            raise ValueError("give either sizes, or size and clusters")
        if self.names is not None and not len(self.names) == len(set(self.names)) == clusters:
            raise ValueError(f"names needs {clusters} different names, one for each cluster")
        if self.links is not None or self.linked is not None:
            lists = (self.sizes or [], self.links or [], self.linked or [])
            if len(set(map(len, lists))) > 1:
                raise ValueError("sizes, links and linked need one entry for each cluster")
            for size, links, linked in zip(*lists, strict=True):
                if linked > size or not linked <= 2 * links <= linked * (linked - 1):
                    raise ValueError(f"{links} links cannot join exactly {linked} of {size} units")
        return self

    def build(self) -> Network:
        rng = stream(self.seed, 0, "network")
        units, clusters = self._counts()
        _require_room(units, 0)
        even = np.full(clusters, 1 / clusters)
        sizes = np.array(self.sizes or 1 + rng.multinomial(units - clusters, even))
        within = np.resize(self.within, clusters)
        inside = sum(self.links) if self.links else within @ sizes.astype(float) ** 2 / 2
        _require_room(units, inside + self.between * units**2 / 2)
        if self.links and self.linked:
            parts = [
                covering_links(*counts, rng) for counts in zip(self.linked, self.links, strict=True)
            ]
        else:
            parts = [random_links(*block, rng) for block in zip(sizes, within, strict=True)]
        links = [part + first for part, first in zip(parts, offsets(sizes), strict=False)]
        cluster = np.repeat(np.arange(len(sizes)), sizes)
        across = random_links(units, self.between, rng)
        links.append(across[cluster[across[:, 0]] != cluster[across[:, 1]]])
        names = np.array(self.names or range(1, clusters + 1))
        return Network.from_links(np.vstack(links), cluster, cluster_names=names, seed=self.seed)

    def _counts(self) -> tuple[int, int]:
        if self.sizes:
            return sum(self.sizes), len(self.sizes)
        units = self.size or 250
        return units, self.clusters or math.ceil(units * 40 / 250)


class Listed(Settings):
    """A small network written out in the scenario. The default is one unit on its own."""

    kind: Literal["listed"] = "listed"
    clusters: Annotated[list[Count], Field(min_length=1)] = [1]
    """The cluster of units 1, 2, ..."""
    links: list[Annotated[list[Count], Field(min_length=2, max_length=2)]] = []
    seed: Seed = 0

    def build(self) -> Network:
        for link in self.links:
            if max(link) > len(self.clusters) or link[0] == link[1]:
                raise InputError(
                    f"network.links: {link} must join two of the units 1 to {len(self.clusters)}"
                )
        links = np.unique(np.sort(np.reshape(self.links, (-1, 2))), axis=0) - 1
        names, cluster = np.unique(self.clusters, return_inverse=True)
        return Network.from_links(links, cluster, cluster_names=names, seed=self.seed)


def _require_room(units: int, links: float) -> None:
    require_memory(
        200 * units + 100 * links, f"a network of {units:,} units and {links:,.0f} links"
    )
