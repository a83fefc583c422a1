"""Arrays and lists that refuse an edit, since the day would not see it."""

from typing import Any, NoReturn

import numpy as np

from abm_bandits.core.arrays import Array
from abm_bandits.core.errors import BehaviorError


class ReadOnly(np.ndarray):
    """Values handed to a hook. `x += 1` makes a new array, while `x[mask] = 9` fails."""

    __iadd__: Any = np.ndarray.__add__
    __isub__: Any = np.ndarray.__sub__
    __imul__: Any = np.ndarray.__mul__
    __itruediv__: Any = np.ndarray.__truediv__
    __ifloordiv__: Any = np.ndarray.__floordiv__
    __imod__: Any = np.ndarray.__mod__
    __ipow__: Any = np.ndarray.__pow__
    __iand__: Any = np.ndarray.__and__
    __ior__: Any = np.ndarray.__or__
    __ixor__: Any = np.ndarray.__xor__


def read_only(values: Array, kind: Any = np.ndarray) -> Array:
    view = values.view(kind)
    view.flags.writeable = False
    return view


class FixedList(list[Any]):
    """A list of units, which follows from the network."""

    def _refuse(self, *given: Any, **named: Any) -> NoReturn:
        raise BehaviorError(
            "this list of units follows the world, which link(), unlink() and remove() change; to "
            "sort or shuffle it for your own use, copy it with list(...)"
        )

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        # The units come afterwards, as state, since they refer back to this list.
        return type(self), (), list(self)

    def __setstate__(self, units: list[Any]) -> None:
        list.extend(self, units)
