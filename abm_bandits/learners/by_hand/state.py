"""A learner's state as JSON and plain arrays, and back.

Unlike pickle, unpacking imports nothing and calls nothing by name. It builds only the classes
that the caller hands it, and fills in their attributes.
"""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from functools import cached_property
from types import BuiltinFunctionType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from abm_bandits.core.arrays import Array
from abm_bandits.core.errors import InputError
from abm_bandits.core.settings import Settings
from abm_bandits.core.streams import Streams

_SEQUENCES: dict[str, Any] = {c.__name__: c for c in (list, tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, Any] = {c.__name__: c for c in (dict, Counter, OrderedDict, defaultdict)}
_GENERATORS = ("SFC64", "PCG64", "PCG64DXSM", "Philox", "MT19937")


def code_name(code: Any) -> str:
    """Without the module, so that a class may move, as from a notebook to a file."""
    built_in = (getattr(code, "__module__", None) or "").startswith("abm_bandits.")
    return (
        "abm_bandits." * built_in
        + getattr(code, "__qualname__", code.__name__).split("<locals>.")[-1]
    )


class Packer:
    """Values that are shared, and arrays that view one another, stay so."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.code: dict[str, Any] = {}
        """The classes and functions met, by name."""
        self.fields: dict[str, set[str]] = {}
        """The attributes that every object of a class had."""
        self._seen: dict[int, tuple[int, Any]] = {}

    def pack(self, value: Any, where: str) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._seen:
            return {"same": self._seen[id(value)][0]}
        number = len(self._seen)
        self._seen[id(value)] = number, value  # Kept alive, so that its id is not used again.
        return {"id": number, **self._parts(value, where)}

    def _parts(self, value: Any, where: str) -> dict[str, Any]:
        cls, pack = type(value), self.pack
        if cls is np.ndarray or isinstance(value, np.generic):
            return self._array(value, where)
        if cls in _SEQUENCES.values():
            limit = getattr(value, "maxlen", None)
            return {"kind": cls.__name__, "items": [pack(v, where) for v in value], "limit": limit}
        if cls in _MAPPINGS.values():
            default = pack(getattr(value, "default_factory", None), where)
            items = [[pack(key, where), pack(item, where)] for key, item in value.items()]
            return {"kind": cls.__name__, "default": default, "items": items}
        if cls is range:
            return {"kind": "range", "items": [value.start, value.stop, value.step]}
        if cls is np.random.Generator:
            bits = value.bit_generator
            seeds = pack(getattr(bits.seed_seq, "state", None), where)
            return {"kind": "generator", "seeds": seeds, "state": pack(bits.state, where)}
        if cls is Streams:
            return {"kind": "streams", "items": [pack(each, where) for each in value.generators]}
        if cls is MethodType:
            return {"kind": "method", "name": value.__name__, "of": pack(value.__self__, where)}
        if _is_code(value):
            return {"kind": "code", "name": self._named(value, where)}
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            items = [pack(item, where) for item in value]
            return {"kind": "record", "class": self._named(cls, where), "items": items}
        if not isinstance(value, Settings) and not _is_plain(cls):
            raise InputError(
                f"cannot save {where}, which holds a {cls.__name__}; keep a learner's state in "
                "arrays, numbers, text, lists, dicts and plain objects"
            )
        name, cached = self._named(cls, where), _cached(cls)
        state = {
            key: pack(item, f"{cls.__name__}.{key}")
            for key, item in vars(value).items()
            if key not in cached
        }
        self.fields[name] = self.fields.get(name, set(state)) & set(state)
        return {"kind": "object", "class": name, "state": state}

    def _array(self, value: Any, where: str) -> dict[str, Any]:
        if value.dtype.hasobject:
            items = [self.pack(item, where) for item in value.flat]
            return {"kind": "objects", "shape": value.shape, "items": items}
        base = value.base if type(value) is np.ndarray and not value.dtype.names else None
        if type(base) is np.ndarray and base.flags.forc and value.size:
            layout = [value.shape, value.dtype.str, value.ctypes.data - base.ctypes.data]
            return {
                "kind": "view",
                "of": self.pack(base, where),
                "layout": [*layout, value.strides],
            }
        self.arrays.append(np.asarray(value))
        kind = "scalar" if isinstance(value, np.generic) else "array"
        return {"kind": kind, "array": len(self.arrays) - 1}

    def _named(self, code: Any, where: str) -> str:
        name = code_name(code)
        known = self.code.setdefault(name, code)
        if getattr(known, "__code__", known) is not getattr(code, "__code__", code):
            raise InputError(f"cannot save {where}: two different things are named {name}")
        return name


def _is_code(value: Any) -> bool:
    """A closure, or a method of a built-in object, holds state that cannot be reached."""
    if isinstance(value, FunctionType):
        return not value.__closure__ and not (value.__defaults__ and "<" in value.__qualname__)
    if isinstance(value, BuiltinFunctionType):
        return value.__module__ is not None
    return isinstance(value, type | np.ufunc | type(np.mean))


def _is_plain(cls: type) -> bool:
    """Whether all of an object's state is in its `__dict__`."""
    slots = any(vars(base).get("__slots__") for base in cls.__mro__)
    return cls is SimpleNamespace or (
        cls.__new__ is object.__new__ and bool(cls.__dictoffset__) and not slots
    )


def _cached(cls: type) -> set[str]:
    """What this package's classes work out on demand."""
    if not cls.__module__.startswith("abm_bandits."):
        return set()
    return {name for name, item in vars(cls).items() if isinstance(item, cached_property)}


class Unpacker:
    """`upgrade` may change the attributes of each object, given its class."""

    def __init__(
        self,
        read_array: Callable[[int], Array],
        code: Iterable[Any],
        upgrade: Callable[[type, dict[str, Any]], None],
    ) -> None:
        self.read_array, self.upgrade = read_array, upgrade
        harmless = (int, float, list, dict, set, deque, Counter, SimpleNamespace)
        self.code = {code_name(each): each for each in (*harmless, *code)}
        self.fields: dict[str, set[str]] = {}
        """The attributes that an object of a class must have."""
        self._made: dict[int, Any] = {}

    def unpack(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "same" in node:
            return self._made[node["same"]]
        made = self._made[node["id"]] = self._build(node, node["kind"])
        return made

    def _build(self, node: dict[str, Any], kind: str) -> Any:
        unpack = self.unpack
        if kind == "object":
            return self._object(node)
        if kind in _MAPPINGS:
            mapping = self._made[node["id"]] = _MAPPINGS[kind]()
            if kind == "defaultdict":
                mapping.default_factory = unpack(node["default"])
            for key, item in [(unpack(key), unpack(item)) for key, item in node["items"]]:
                mapping[key] = item
            return mapping
        if kind in ("list", "deque"):
            # It exists before its items do, since they may refer back to it.
            row = self._made[node["id"]] = [] if kind == "list" else deque(maxlen=node["limit"])
            row.extend(map(unpack, node["items"]))
            return row
        items = [unpack(item) for item in node.get("items", ())]
        builders: dict[str, Callable[[], Any]] = {
            "array": lambda: self.read_array(node["array"]),
            "scalar": lambda: self.read_array(node["array"])[()],
            "view": lambda: _view(unpack(node["of"]), *node["layout"]),
            "objects": lambda: np.fromiter(items, object).reshape(node["shape"]),
            "range": lambda: range(*items),
            "generator": lambda: _generator(unpack(node["seeds"]), unpack(node["state"])),
            "streams": lambda: Streams(items),
            "method": lambda: _method(unpack(node["of"]), node["name"]),
            "code": lambda: self._known(node["name"]),
            "record": lambda: tuple.__new__(self._known(node["class"]), items),
        }
        return _SEQUENCES[kind](items) if kind in _SEQUENCES else builders[kind]()

    def _object(self, node: dict[str, Any]) -> Any:
        cls, state = self._known(node["class"]), node["state"]
        if issubclass(cls, Settings):
            return cls.model_construct(**{key: self.unpack(item) for key, item in state.items()})
        made = self._made[node["id"]] = cls() if cls is SimpleNamespace else object.__new__(cls)
        vars(made).update({key: self.unpack(item) for key, item in state.items()})
        self.upgrade(cls, vars(made))
        for missing in sorted(self.fields.get(node["class"], set()) - vars(made).keys()):
            raise InputError(
                f"{cls.__name__} has changed: it now has {missing}, and the file does not"
            )
        return made

    def _known(self, name: str) -> Any:
        if name not in self.code:
            raise InputError(f"it uses {name!r}; pass that too, as in load_learner(path, ..., it)")
        return self.code[name]


def _view(base: Array, shape: Any, dtype: str, offset: int, strides: Any) -> Array:
    if np.dtype(dtype).hasobject or base.dtype.hasobject:
        raise ValueError("a view of objects")
    return np.ndarray(shape, dtype, base.ravel("K"), offset, strides)


def _method(owner: Any, name: str) -> MethodType:
    return MethodType(getattr(type(owner), name), owner)


def _generator(seeds: dict[str, Any] | None, state: dict[str, Any]) -> np.random.Generator:
    name = _GENERATORS[_GENERATORS.index(state["bit_generator"])]
    bits = getattr(np.random, name)(seeds and np.random.SeedSequence(**seeds))
    bits.state = state
    return np.random.Generator(bits)
