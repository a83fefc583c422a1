"""Where a trait's starting values come from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.networks.network import Network

_DISTRIBUTIONS: dict[str, dict[str, float]] = {
    "normal": {"mean": 0.0, "sd": 1.0},
    "uniform": {"low": 0.0, "high": 1.0},
    "lognormal": {"mean": 0.0, "sd": 1.0},
    "exponential": {"mean": 1.0},
    "gamma": {"shape": 1.0, "scale": 1.0},
    "beta": {"a": 1.0, "b": 1.0},
    "poisson": {"mean": 1.0},
    "bernoulli": {"p": 0.5},
}


class Draw:
    """A distribution, such as `Draw("normal", sd=2)`. For a trait, parameters can vary by cluster.

    normal(mean, sd), uniform(low, high), lognormal(mean, sd of the log), exponential(mean),
    gamma(shape, scale), beta(a, b), poisson(mean), bernoulli(p).
    """

    def __init__(self, distribution: str, **parameters: Any) -> None:
        if not isinstance(distribution, str) or distribution not in _DISTRIBUTIONS:
            raise unknown("distribution", distribution, _DISTRIBUTIONS)
        defaults = _DISTRIBUTIONS[distribution]
        for name in parameters.keys() - defaults.keys():
            raise unknown(f"parameter of the {distribution} distribution", name, defaults)
        self.distribution = distribution
        self.parameters = defaults | parameters
        given = self.parameters.values()
        self._plain = all(isinstance(p, int | float) and math.isfinite(p) for p in given)
        """Whether its parameters need no work, which matters for a draw in each run and day."""

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())
        return f"Draw({self.distribution!r}, {listed})"

    def as_table(self) -> dict[str, Any]:
        """As a scenario file writes it."""
        return {"distribution": self.distribution, **self.parameters}

    def sample(
        self, rng: Generator, size: Any, network: Network | None = None, units: Ints | None = None
    ) -> Floats:
        """With a network, one value for each unit, or for each of `units`."""
        given = list(self.parameters.values())
        if self._plain and self.distribution == "uniform" and given == [0, 1]:
            return rng.random(size)  # The same numbers, in a third of the time.
        if network is not None and not self._plain:
            given = [p if np.isscalar(p) else unit_values(p, network, rng, units) for p in given]
        try:
            if not self._plain and not all(np.isfinite(parameter).all() for parameter in given):
                raise ValueError("its parameters must be finite")
            if self.distribution == "bernoulli":
                return rng.binomial(1, given[0], size).astype(float)
            return np.asarray(getattr(rng, self.distribution)(*given, size=size), dtype=float)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"cannot draw from {self}: {error}") from None


@dataclass(frozen=True)
class Column:
    """A column of the network's node table."""

    name: str

    def as_table(self) -> dict[str, Any]:
        return {"column": self.name}


def as_source(source: Any) -> Any:
    """Tables `{distribution = ...}` and `{column = ...}` of a scenario stand for the classes."""
    if not isinstance(source, dict):
        return source
    if "distribution" in source:
        return Draw(**source)
    return Column(source["column"]) if list(source) == ["column"] else source


def unit_values(source: Any, network: Network, rng: Generator, units: Ints | None = None) -> Array:
    """One value for each unit, or for each of `units`, among which a unit may stand twice.

    `source` is a number; a list by cluster, by unit, or for equal parts of the ordered clusters; a
    mapping from cluster names; a `Draw`; a `Column`; or a function of the network and a generator.
    """
    if isinstance(source := as_source(source), Draw):
        return source.sample(rng, network.units if units is None else len(units), network, units)
    if units is not None:
        return unit_values(source, network, rng)[units]
    if isinstance(source, Column):
        return _numbers(_column(source.name, network), (network.units,), network)
    if callable(source):
        return _numbers(source(network, rng), (network.units,), network)
    if isinstance(source, Mapping):
        source = _by_name(source, network)
    values = _numbers(source, None, network)
    if values.ndim == 0:
        return np.full(network.units, values)
    if values.ndim > 1 or len(values) == 0:
        raise InputError(f"expected a number or a list of numbers, not {source!r}")
    count, clusters = len(values), network.clusters
    # Thirds always fit. Past that, a part must be two clusters, or a value was probably left out.
    if count == clusters or count <= max(3, clusters // 2):
        return values[network.cluster.astype(np.int64) * count // clusters]
    if count != network.units:
        raise InputError(
            f"got {count} values, but the network has {clusters} clusters and {network.units} units"
        )
    return values


def find_column(name: str, network: Network) -> str | None:
    """The node table's column of this name, in any letter case."""
    wanted = str(name).casefold()
    return next((c for c in network.columns if c.casefold().replace(" ", "_") == wanted), None)


def _column(name: str, network: Network) -> Array:
    found = name if name in network.columns else find_column(name, network)
    if found is None:
        raise unknown("column of the node table", name, network.columns)
    return network.columns[found]


def _by_name(values: Mapping[Any, Any], network: Network) -> list[Any]:
    names = [str(name) for name in network.cluster_names.tolist()]
    given = {str(name): value for name, value in values.items()}
    for name in sorted(given.keys() - set(names)):
        raise unknown("cluster", name, names)
    for name in sorted(set(names) - given.keys()):
        raise InputError(f"cluster {name!r} has no value")
    return [given[name] for name in names]


def _numbers(source: Any, shape: tuple[int] | None, network: Network) -> Array:
    try:
        values = np.asarray(source)
        values = values if values.dtype.kind in "biuf" else values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected numbers: {error}") from None
    if shape is not None and values.shape != shape:
        raise InputError(f"expected {shape[0]} values, one for each unit, not shape {values.shape}")
    if not np.isfinite(values).all():
        first = np.argmin(np.isfinite(values))
        whose = f" for unit {network.ids.tolist()[first]!r}" if shape else ""
        raise InputError(f"expected a finite number{whose}, not {values.flat[first]}")
    return values
