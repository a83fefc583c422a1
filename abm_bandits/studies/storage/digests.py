"""A digest of data and of users' code that is the same in every process.

Code is read from the loaded bytecode, not from its file. A notebook's classes have no file, and a
file may have been edited since it was imported. Comments and line numbers do not count.
"""

import copyreg
import dis
import hashlib
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from abm_bandits.agents.runtime.schema import traits_of
from abm_bandits.agents.unit import Unit
from abm_bandits.core.usercode import is_library
from abm_bandits.studies.execution.shipping import is_users

_BOOKKEEPING = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__slotnames__", "__firstlineno__"),
    *("__static_attributes__", "__annotations__", "__annotate_func__", "__annotations_cache__"),
    *("__abstractmethods__", "_abc_impl", "__orig_bases__", "__parameters__"),
    *("__dataclass_fields__", "__dataclass_params__"),
}


def digest(value: Any) -> str:
    """Changes with `value` and, for a user's class or function, with all that its code names."""
    try:
        return _Reader(value).read(value).hex()
    except RecursionError:
        return uuid.uuid4().hex  # What cannot be read must never pass for unchanged.


class _Reader:
    def __init__(self, root: Any) -> None:
        self.seen: dict[int, tuple[Any, bytes]] = {}
        # A class from an installed package of the user's is read too, with its package's helpers.
        named = isinstance(root, type | FunctionType)
        self.package = root.__module__.partition(".")[0] if named else None

    def read(self, value: Any) -> bytes:
        if value is None or isinstance(value, str | int | float | complex):
            return repr(value).encode("utf-8", "backslashreplace")
        if id(value) not in self.seen:
            self.seen[id(value)] = value, b"cycle"
            total = hashlib.sha256(type(value).__qualname__.encode())
            for part in self._parts(value):
                data = part if isinstance(part, bytes) else self.read(part)
                total.update(len(data).to_bytes(8))
                total.update(data)
            self.seen[id(value)] = value, total.digest()[:12]
        return self.seen[id(value)][1]

    def _opens(self, module: str | None) -> bool:
        name = module or "__main__"
        if name.partition(".")[0] == self.package != "abm_bandits":
            return True
        return name not in sys.modules or name == "__main__" or is_users(sys.modules[name])

    def _parts(self, value: Any) -> Iterable[Any]:
        match value:
            case bytes() | list() | tuple():
                return [value] if isinstance(value, bytes) else value
            case np.ndarray() if value.dtype.kind in "OT":
                return value.shape, value.ravel().tolist()
            case np.ndarray() | np.generic():
                return value.dtype.str, value.shape, value.tobytes()
            case pd.DataFrame() | pd.Series():
                table = pd.DataFrame(value)
                return [table.index.to_numpy(), *((k, v.to_numpy()) for k, v in table.items())]
            case Mapping():
                return value.items()
            case set() | frozenset():
                return sorted(map(self.read, value))
            case type():
                return self._class(value)
            case FunctionType():
                return self._function(value)
            case CodeType():
                return self._code(value)
            case ModuleType():
                return [value.__name__]
            case property():
                return value.fget, value.fset
            case cached_property():
                return [value.func]
            case np.random.RandomState():
                return []  # Each SciPy distribution holds the global one, seeded by the clock.
        if hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]  # A static method, or a cached or compiled function.
        return self._state(value)

    def _class(self, cls: type) -> Iterator[Any]:
        yield cls.__qualname__
        if not self._opens(cls.__module__):
            yield cls.__module__
            return
        yield cls.__bases__
        members = {name: item for name, item in vars(cls).items() if name not in _BOOKKEEPING}
        if issubclass(cls, Unit):
            members |= traits_of(cls)  # Building a world turns plain defaults into traits.
        if issubclass(cls, BaseModel):
            members = {k: v for k, v in members.items() if isinstance(v, FunctionType | property)}
            members |= {name: field.default for name, field in cls.model_fields.items()}
        yield from sorted(members.items())

    def _function(self, function: FunctionType) -> Iterator[Any]:
        code, names = function.__code__, set()
        own = self._opens(function.__globals__.get("__name__"))
        yield code if own else (function.__module__, function.__qualname__)
        if not own and "<locals>" not in code.co_qualname:
            return
        used: list[Any] = [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is still empty.
                used.append(cell.cell_contents)
        for step in _instructions(code) if own else ():
            if step.opcode in dis.hasname:
                names.add(step.argval)
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                used.append(function.__globals__[step.argval])
            elif step.opname == "IMPORT_NAME":
                used.extend(_imported(step.argval))
        modules: list[ModuleType] = []
        for item in used:  # It grows, to follow `helpers.prices.markup`.
            yield item
            if isinstance(item, ModuleType) and item not in modules and self._opens(item.__name__):
                modules.append(item)
                used.extend(vars(item)[name] for name in sorted(names & vars(item).keys()))

    def _code(self, code: CodeType) -> Iterator[Any]:
        yield code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        for step in dis.get_instructions(code):
            yield step.opname
            # By value, since a docstring shifts the numbers of the constants.
            yield code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval

    def _state(self, value: Any) -> Iterable[Any]:
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            return []  # A lock, an open file or the like.
        if isinstance(recipe, str):
            return [recipe]
        parts = [list(part) if isinstance(part, Iterator) else part for part in recipe]
        if len(parts) > 2 and isinstance(parts[2], dict):
            parts[2] = {k: v for k, v in parts[2].items() if not _is_cache(type(value), k)}
        return parts


def _is_cache(cls: type, name: Any) -> bool:
    """Whether an attribute is filled in by mere use, as a networkx graph's views are."""
    return name == "__networkx_cache__" or isinstance(getattr(cls, str(name), 0), cached_property)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _imported(name: str) -> list[ModuleType]:
    """The user's module that an import inside a function would give, if it is one."""
    try:
        found = find_spec(name.partition(".")[0])
        own = found and found.has_location and not is_library(str(found.origin))
        return [import_module(name)] if own else []
    except (ImportError, ValueError):
        return []
