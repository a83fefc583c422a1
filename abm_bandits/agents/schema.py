"""What an agent class declares, and the rules that keep a crowd from going silently wrong.

Everything is read from the MRO when a world is built. `__init_subclass__` cannot do it, because
cloudpickle makes a class first and fills it in afterwards.
"""

from abm_bandits.agents.traits import Fact, Trait
from abm_bandits.agents.unit import Unit
from abm_bandits.errors import BehaviorError

_RESERVED = {"arm", "day", "outcome", "present", "price", "bought", "direct", "spillover", "model"}


def _own_classes(cls: type) -> list[type]:
    """The classes of the MRO above those that every unit has."""
    return [base for base in cls.__mro__ if base not in Unit.__mro__]


def is_vectorized(cls: type) -> bool:
    """Whether the class itself carries the flag, which is not inherited."""
    return bool(vars(cls).get("_vectorized", False))


def overrides(cls: type, base: type, *methods: str) -> bool:
    return any(getattr(cls, method) is not getattr(base, method) for method in methods)


def check_class(cls: type) -> None:
    if overrides(cls, Unit, "step"):
        raise BehaviorError(
            f"{cls.__name__} defines step(), which the day never calls; "
            "use remember() or end_of_day()"
        )
    if not is_vectorized(cls):
        return
    for base in _own_classes(cls):
        if not is_vectorized(base) and base.__module__ not in ("abc", "typing"):
            raise BehaviorError(
                f"{cls.__name__} is vectorized but inherits from {base.__name__}, which is not; "
                f"drop the flag, or make {base.__name__} an agent class with vectorized=True"
            )
        if "__init__" in vars(base):
            raise BehaviorError(
                f"{base.__name__} is vectorized, so it cannot define __init__: a study builds no "
                "objects for it; declare its state with Trait"
            )


def traits_of(cls: type) -> dict[str, Trait]:
    """Every trait of a class. A plain value that hides a parent's trait becomes its default."""
    traits: dict[str, Trait] = {}
    for base in reversed(cls.__mro__):
        for name, value in vars(base).items():
            if isinstance(traits.get(name), Fact) and not isinstance(value, Fact):
                raise BehaviorError(f"{base.__name__} cannot set {name}, which the world sets")
            if isinstance(value, Trait):
                if name in _RESERVED:
                    raise BehaviorError(f"{base.__name__} cannot have a trait named {name!r}")
                traits[name] = value
            elif name in traits and isinstance(value, property):
                raise BehaviorError(f"{base.__name__} cannot turn the trait {name} into a property")
            elif name in traits:
                traits[name] = traits[name].with_default(value)
    for name, trait in traits.items():
        if getattr(cls, name) is not trait:
            setattr(cls, name, trait)
    return traits
