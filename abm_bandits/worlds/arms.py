"""A world's arms: their names, what they earn and cost, and what a unit sees of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from abm_bandits.core.arrays import MAX_ARMS, Floats
from abm_bandits.core.errors import InputError


class Arms:
    """The reward of a unit is `value * outcome - cost`, at the arm that it was given.

    Every other keyword is a field of the exposure. Each is one number, or one for each arm.
    `value` is by default the field `price` if there is one, and else 1.

    >>> Arms(["none", "letter"], cost=[0, 0.1], push=[0, 0.5]).fields["push"].tolist()
    [0.0, 0.5]
    """

    def __init__(
        self, names: Iterable[Any], /, *, value: Any = None, cost: Any = 0.0, **fields: Any
    ) -> None:
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise InputError(f"give the arms' names as a list, not {names!r}")
        self.names = [f"{name:.12g}" if isinstance(name, float) else str(name) for name in names]
        if not 1 <= len(self) <= MAX_ARMS:
            raise InputError(f"a world has from 1 to {MAX_ARMS:,} arms, not {len(self):,}")
        if len(set(self.names)) < len(self) or "" in self.names:
            raise InputError(f"each arm needs a name of its own, unlike {self.names}")
        self.fields = {name: self.each(name, given) for name, given in fields.items()}
        self.value = self.each("value", fields.get("price", 1.0) if value is None else value)
        self.cost = self.each("cost", cost)

    def __len__(self) -> int:
        return len(self.names)

    def each(self, what: str, given: Any) -> Floats:
        """`given` as a number for each arm."""
        try:
            values = np.array(given, float)
            if values.shape in ((), (len(self),)) and np.isfinite(values).all():
                return np.full(len(self), values)
        except (TypeError, ValueError):
            pass
        raise InputError(
            f"the arms' {what} must be a finite number, or one for each of the {len(self)} arms, "
            f"not {given!r}"
        )
