"""Digest a plugin: its code, and all the code and data that it can reach.

The user's own code is followed to its end. A library stands for itself, by name and version, and
is `unseen` unless it is known to compute from its arguments alone.
"""

import builtins
import copyreg
import hashlib
import os
import sys
from annotationlib import Format, ForwardRef, get_annotations
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, TypeAliasType

from pydantic import BaseModel

from evalflow.engine.reach.libraries import is_harmless, is_library, is_pure, leads_out, versions
from evalflow.engine.reach.mentions import Mention, imports, mentions
from evalflow.engine.reach.state import State
from evalflow.metrics.registry import SOURCE_DIGEST

_ATOMS = (type(None), bool, int, float, complex, str, type(...))
_CONSTRUCTORS = ("__init__", "__post_init__", "model_post_init")
_DATE_PARSERS = ("Timestamp", "datetime64", "to_datetime")
_WRITING_MODES = tuple(mode + form for mode in "wax" for form in ("", "b", "t"))
# What Python and pydantic derive from the rest of a class.
_DERIVED = (
    *("__dict__", "__firstlineno__", "__module__", "__signature__", "__slotnames__", "__weakref__"),
    *("__dataclass_", "__pydantic_", "_abc_"),
    # These come and go as the annotations are first read, so their values are taken instead.
    *("__annotate", "__annotations"),
)


class Reach:
    """The package that defines `plugin` is followed even if it is installed."""

    def __init__(self, plugin: object = None) -> None:
        self._home = str(getattr(plugin, "__module__", None)).partition(".")[0]
        # What may change a result with no change to the digest.
        self.unseen: list[str] = []
        self.state = State()
        self._digests: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: object) -> bytes:
        if type(value) in _ATOMS:
            return (hex(value) if type(value) is int else repr(value)).encode()
        if type(value) is bytes:
            return b"b" + hashlib.sha256(value).hexdigest().encode()
        if id(value) not in self._digests:
            # Its number stands for it inside itself. It is held, so that no other takes its id.
            self._digests[id(value)] = value, b"@%d" % len(self._digests)
            digest = hashlib.sha256()
            try:
                for part in self._parts(value):
                    digest.update(self.digest(part) + b"\0")
            except Exception, SystemExit:
                self.unseen.append(f"an object of type {type(value).__name__}")
            self._digests[id(value)] = value, digest.hexdigest().encode()
        return self._digests[id(value)][1]

    def _parts(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *value]
        if kind in (set, frozenset):
            return [kind.__name__, *sorted(map(self.digest, value))]
        if kind in (dict, MappingProxyType):
            return [kind.__name__, *chain(*value.items())]
        if kind is property:
            return [value.fget, value.fset]
        if kind is MethodType:
            return [value.__func__, value.__self__]
        if kind is TypeAliasType:
            return [value.__value__]
        if kind is ForwardRef:
            return [value.__forward_arg__]
        if kind is CodeType:
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_name, value.co_names, value.co_varnames, value.co_freevars
            return [value.co_code, value.co_exceptiontable, value.co_consts, shape, names]
        if is_harmless(value):
            return [getattr(value, "__name__", "harmless")]
        if kind is FunctionType:
            return self._function(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        return self._class(value) if isinstance(value, type) else self._object(value)

    def _is_followed(self, namespace: dict[str, Any]) -> bool:
        package = str(namespace.get("__name__")).partition(".")[0]
        is_home = package == self._home and package not in ("evalflow", *sys.stdlib_module_names)
        return is_home or not is_library(namespace)

    def _has_own_code(self, kind: type) -> bool:
        return kind.__module__ not in sys.modules or self._is_followed(
            vars(sys.modules[kind.__module__])
        )

    def _library(self, module: str, name: str = "") -> list[object]:
        if not is_pure(module, name):
            is_built_in = getattr(builtins, name, None) and module in ("builtins", "io", "_io")
            self.unseen.append(name if is_built_in else f"{module}.{name}".rstrip("."))
        return [module, name, *versions(module.partition(".")[0])]

    def _module(self, module: ModuleType) -> list[object]:
        if not self._is_followed(vars(module)):
            return self._library(module.__name__)
        return [item for item in vars(module).items() if not item[0].startswith("__")]

    def _class(self, kind: type) -> list[object]:
        if not self._has_own_code(kind):
            return self._library(kind.__module__, kind.__name__)
        own = sorted(
            (name, value) for name, value in vars(kind).items() if not name.startswith(_DERIVED)
        )
        fields = kind.model_fields if issubclass(kind, BaseModel) else None
        annotations = get_annotations(kind, format=Format.FORWARDREF)
        return [kind.__name__, type(kind), kind.__bases__, fields, annotations, *own]

    def _object(self, value: Any) -> Iterator[object]:
        """It is taken apart as `pickle` would, unless it is a library's and says nothing."""
        kind = type(value)
        if self._has_own_code(kind):
            self._note_attributes(value)
        elif (wrapped := getattr(value, "__wrapped__", None)) or not is_pure(
            kind.__module__, kind.__name__
        ):
            yield from (kind, wrapped)
            return
        if isinstance(value, Iterator):
            self.state.add("an iterator")
            return
        reduce = copyreg.dispatch_table.get(kind)
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # A compiled function, or the like.
            yield from self._library(getattr(value, "__module__", None) or kind.__module__, reduced)
        else:
            yield kind
            yield from (list(part) if isinstance(part, Iterator) else part for part in reduced)

    def _function(self, function: FunctionType) -> Iterator[object]:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if not self._is_followed(function.__globals__):
            yield from self._library(function.__globals__["__name__"], function.__name__)
            # A decorator's wrapper leads to the user's function.
            yield getattr(function, "__wrapped__", None)
            yield from (cell.cell_contents for cell in cells.values())
            return
        yield function.__globals__.get(SOURCE_DIGEST)
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield vars(function)
        self._note_attributes(function)
        namespace = function.__globals__
        yield from (self._imported(namespace, *one) for one in imports(function.__code__))
        for mention in mentions(function.__code__):
            name = mention.name
            if name in _DATE_PARSERS and {"now", "today"}.intersection(mention.constants):
                self.unseen.append("the clock")
            if mention.scope == "global":
                yield self._variable(mention, namespace.get(name, getattr(builtins, name, None)))
            elif mention.scope == "closure":
                with suppress(KeyError, ValueError):  # It is the call's own, or has no value yet.
                    yield self._variable(mention, cells[name].cell_contents)
            else:
                if function.__name__ not in _CONSTRUCTORS:
                    self.state.note(mention)
                if leads_out(name) and not (name == "open" and _is_for_writing(mention)):
                    self.unseen.append(f".{name}")

    def _note_attributes(self, holder: object) -> None:
        for part in (holder, *filter(self._has_own_code, type(holder).__mro__)):
            held = getattr(part, "__dict__", {}).items()
            self.state.outlive_calls(name for name, value in held if not callable(value))

    def _imported(self, namespace: dict[str, Any], name: str, taken: Any, level: int) -> object:
        """A library is not imported for this: it may be one that takes seconds."""
        package = name.partition(".")[0]
        if not level and package not in sys.stdlib_module_names and (spec := find_spec(package)):
            file = spec.origin if spec.has_location else None
            if not self._is_followed({"__name__": package, "__file__": file}):
                return [self._library(name, part) for part in taken or [""]]
        try:
            module = __import__(name, namespace, None, taken, level)
        except ImportError:
            return "missing"
        return [getattr(module, part, None) for part in taken] if taken else module

    def _variable(self, mention: Mention, value: Any) -> object:
        """Return what a mention of a global or a closure's variable depends on."""
        while isinstance(value, ModuleType) and mention.attribute:
            mention = mention.attribute
            value = getattr(value, mention.name, None)
        self.state.outlive_calls([mention.name])
        is_read = self.state.note(mention, isinstance(value, list | set | dict | deque))
        if not is_read or (value is open and _is_for_writing(mention)):
            return None
        if value is os.environ or value is os.getenv:
            method = mention.attribute
            asking = method if method and method.name == "get" else mention
            if asking.has_only_constants:
                return os.environ.get(asking.constants[0])
        return value


def _is_for_writing(call: Mention) -> bool:
    return any(constant in _WRITING_MODES for constant in call.constants)
