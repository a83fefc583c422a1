"""The argument of every hook."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from abm_bandits.core.errors import BehaviorError

LinkFunction = Callable[[Any, Any], Any]


class Exposure(ABC):
    """What an agent, or a whole crowd, faces today.

    It has `arm` and `day`; `price` in the hawker world; `direct` and `spillover`, the effects of
    its arm, in the policing world; and `outcome` (or `bought`) once that is known.
    """

    __slots__ = ()

    @abstractmethod
    def neighbor_sum(self, function: LinkFunction) -> Any:
        """The sum of `function(me, other)` over the neighbours present, by link weight.

        `me` and `other` have the fields above and all traits, as they were when the phase began.
        """

    @abstractmethod
    def neighbor_mean(self, function: LinkFunction) -> Any:
        """Like `neighbor_sum`, divided by `neighbor_count`. It is 0 with no neighbour present."""

    @property
    @abstractmethod
    def neighbor_count(self) -> Any:
        """The number of neighbours present or, if links have weights, their total weight."""

    @abstractmethod
    def unlink(self, function: LinkFunction) -> None:
        """Cut the link from each neighbour for which `function(me, other)` is true."""

    def neighbor_share(self, arm: int) -> Any:
        """The share of the neighbours present that are on this arm."""
        return self.neighbor_mean(lambda me, other: other.arm == arm)

    @abstractmethod
    def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None:
        # Some neighbours would see the change and others not, by the order of the calls.
        if name[0] != "_":
            raise BehaviorError(f"a hook's argument is read-only, so its {name} cannot be set")
        object.__setattr__(self, name, value)
