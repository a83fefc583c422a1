"""Which class each unit has, and the traits that it starts with."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from abm_bandits.agents.declaring import declares
from abm_bandits.agents.runtime.schema import check_class, check_names, overrides, traits_of
from abm_bandits.agents.sources import Column, as_source, find_column, unit_values
from abm_bandits.agents.traits import Fact, Noise, Trait
from abm_bandits.agents.unit import Unit, require_as_shipped
from abm_bandits.core.arrays import Array, Floats, Ints
from abm_bandits.core.errors import BehaviorError, InputError, unknown
from abm_bandits.core.streams import stream
from abm_bandits.core.usercode import blame, is_users
from abm_bandits.networks.network import Network


def apportion(total: Any, weights: Floats | Ints) -> Ints:
    """Split a total in proportion to weights, by largest remainders. Rows may each have a total."""
    total, whole = np.asarray(total)[..., None], weights.sum(axis=-1, keepdims=True)
    seats, remainder = np.divmod(total * weights, whole + (whole == 0))
    rank = np.argsort(-remainder, kind="stable").argsort()
    return seats.astype(np.int64) + (rank < total - seats.sum(axis=-1, keepdims=True))


class Population:
    """A population before its first day. It is the same in every run.

    A trait takes its values from `traits`, else from a column of the node table with its name,
    else from its class. `defaults` are world keys, such as `gamma`, that replace the defaults of
    `base`, and those that were `changed` must take effect. A trait is 0 in a class that lacks it.
    """

    def __init__(
        self,
        network: Network,
        base: type[Unit],
        shares: Mapping[type, float],
        traits: Mapping[str, Any],
        defaults: Mapping[str, Any],
        changed: set[str],
    ) -> None:
        self.network, self.base = network, base
        self.classes: list[Any] = list(shares)
        for cls in self.classes:
            if not issubclass(cls, base):
                raise InputError(f"{cls.__name__} must be a subclass of {base.__name__}")
            require_as_shipped(cls)
            check_names(cls, base)
            check_class(cls, Unit)
        sizes = apportion(network.units, np.array(list(shares.values())))
        self.kind = np.repeat(np.arange(len(sizes)), sizes)
        """Each unit's index into `classes`."""
        stream(network.seed, 0, "classes").shuffle(self.kind)
        self.columns: dict[str, Array] = {}
        self.noise: dict[str, list[tuple[int, Any]]] = {}
        """For each declared draw, the classes that have it and their distributions."""
        self.from_table: set[str] = set()
        self.sources: dict[str, dict[str, list[str]]] = {}
        """For each trait that can be set: each source in words, and the classes that use it."""
        self.keys = set(defaults)
        """The traits that a world key stands for."""
        declared = [traits_of(cls) for cls in self.classes]
        self._traits = {cls: list(own) for cls, own in zip(self.classes, declared, strict=True)}
        settable = {n for own in declared for n, t in own.items() if _is_settable(t)}
        for name in sorted(traits.keys() - settable):
            raise unknown("trait", name, sorted(settable))
        self._whole: tuple[Population, Ints] | None = None
        for kind, (cls, own) in enumerate(zip(self.classes, declared, strict=True)):
            for name, trait in own.items():
                source, words = self._source(cls, trait, traits, defaults)
                self._fill(kind, trait, source)
                if _is_settable(trait):
                    self.sources.setdefault(name, {}).setdefault(words, []).append(cls.__name__)
        for name in sorted(changed):
            if f"world.{name}" not in self.sources[name]:
                raise InputError(self._overruled(name, traits))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A new process imports the classes afresh, with plain values still hiding their traits.
        for cls in self.classes:
            traits_of(cls)

    def part(self, network: Network, units: Ints) -> Self:
        """The population of some of the units, which form `network`."""
        part = copy.copy(self)
        part.network, part.kind, part._whole = network, self.kind[units], (self, units)
        part.columns = {name: column[units] for name, column in self.columns.items()}
        return part

    def declares(self, promise: str) -> bool:
        """Whether every class makes this promise."""
        return all(declares(cls, promise) for cls in self.classes)

    @property
    def of_users(self) -> list[Any]:
        return list(filter(is_users, self.classes))

    def require_same_classes(self) -> None:
        """Refuse a value that was put on a class in place of a trait, which agents would miss."""
        for cls, names in self._traits.items():
            require_as_shipped(cls)
            for name in names:
                if not isinstance(getattr(cls, name), Trait):
                    raise BehaviorError(
                        f"{cls.__name__}.{name} was replaced on the class while its agents exist; "
                        f"set it on them, as in model.agents.set({name!r}, value)"
                    )

    def overriding(self, *hooks: str) -> list[Any]:
        """The classes that override any of these hooks."""
        base = Unit if hasattr(Unit, hooks[0]) else self.base  # A world's own class counts too.
        return [cls for cls in self.classes if overrides(cls, base, *hooks)]

    def draw(self, name: str, rng: Generator, origin: Ints | None = None) -> Floats:
        """One day's values of a declared draw, for the first units or for units like `origin`."""
        if self._whole is not None:
            whole, units = self._whole
            return whole.draw(name, rng, units if origin is None else units[origin])
        if len(self.classes) == 1:
            return unit_values(self.noise[name][0][1], self.network, rng, origin)
        kind = self.kind if origin is None else self.kind[origin]
        values = np.zeros(len(kind))
        for own, source in self.noise[name]:
            np.copyto(values, unit_values(source, self.network, rng, origin), where=kind == own)
        return values

    def _source(
        self, cls: type, trait: Trait, traits: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> tuple[Any, str]:
        """What gives a trait its values in one class, and that in words."""
        name, source = trait.name, trait.default
        if name in traits:
            return traits[name], f"world.traits.{name}"
        by_name = not isinstance(trait, Fact) and not isinstance(source, Column)
        if by_name and find_column(name, self.network):
            self.from_table.add(name)
            source = Column(name)
        elif name in defaults and trait is getattr(self.base, name):
            return defaults[name], f"world.{name}"
        if isinstance(source, Column):
            column = find_column(source.name, self.network) or source.name
            return source, f"the column {column!r} of the node table"
        owner = next(base for base in cls.__mro__ if name in vars(base))
        value = f" ({source:.12g})" if isinstance(source, int | float) else ""
        return source, f"the class {owner.__name__}{value}"

    def _overruled(self, name: str, traits: Mapping[str, Any]) -> str:
        if name in traits:
            cause = f"world.traits.{name} is set too"
        elif name in self.from_table:
            cause = f"the node table has a column {find_column(name, self.network)!r}"
        else:
            cause = f"{self.classes[0].__name__} sets its own {name}"
        return f"world.{name} would have no effect, since {cause}; set world.traits.{name} alone"

    def _fill(self, kind: int, trait: Trait, source: Any) -> None:
        name, network = trait.name, self.network
        try:
            values = unit_values(source, network, stream(network.seed, 0, "trait", name))
        except InputError as error:
            raise InputError(f"trait {name!r}: {error}") from None
        except Exception as error:
            raise blame(error, f"in the default of trait {name!r}") from error
        column = values.astype(trait.dtype)
        if trait.dtype.kind != "f" and (column != values).any():
            raise InputError(
                f"trait {name!r} holds {trait.dtype}, not {values[column != values][0]}"
            )
        noisy, first = isinstance(trait, Noise), self.columns.get(name)
        if first is not None and (first.dtype != column.dtype or noisy != (name in self.noise)):
            raise BehaviorError(f"the classes of this population disagree on the type of {name}")
        np.copyto(
            self.columns.setdefault(name, np.zeros_like(column)), column, where=self.kind == kind
        )
        if noisy:
            self.noise.setdefault(name, []).append((kind, as_source(source)))


def _is_settable(trait: Trait) -> bool:
    return isinstance(trait, Noise) or not isinstance(trait, Fact)
