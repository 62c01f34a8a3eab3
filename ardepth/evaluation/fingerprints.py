"""A fingerprint of what a function computes, so that saved results go stale when it changes.

The fingerprint covers the function's instructions, the values bound to it, the environment
variables that it reads and every global that it names. It follows those globals in the same way.
Comments, docstrings and code that the function never reaches do not count. An installed library
counts by its version.
"""

import contextlib
import copyreg
import dis
import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Collection, Iterator
from enum import Enum
from functools import cache, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

# A file of weights or settings counts too if the function names it. A log that it writes must not.
READ_FILES = (".pt", ".pth", ".ckpt", ".safetensors", ".onnx", ".npy", ".npz", ".yaml", ".toml")


def code_fingerprint(*values: Any) -> str:
    digest, pending = hashlib.sha256(), list(values)
    seen: dict[int, tuple[int, Any]] = {}  # it holds each object, so that no id is used twice
    while pending:
        value = pending.pop()
        if isinstance(value, bytes):
            digest.update(value)
        elif isinstance(value, str) and value.endswith(READ_FILES):
            digest.update(repr((value, stamp(Path(value)))).encode())
        elif value is None or isinstance(value, str | int | float | complex):
            digest.update(repr(value).encode())
        elif type(value) in (tuple, frozenset):
            pending += [*(value if type(value) is tuple else sorted(value, key=repr)), len(value)]
        elif id(value) in seen:
            pending.append(seen[id(value)][0])
        else:
            seen[id(value)] = len(seen), value
            pending += _parts(value)
    return digest.hexdigest()[:32]


def stamp(path: Path) -> tuple[str, int, int] | None:
    """A file's name, size and time, which show a change without reading the file."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return None
    return path.name, path.stat().st_size, path.stat().st_mtime_ns


def _parts(value: Any) -> list[Any]:
    """What `value` is made of."""
    if isinstance(value, FunctionType):
        return list(_function_parts(value))
    if isinstance(value, ModuleType):
        return [_library(value.__name__) or _members(value)]
    if isinstance(value, type):
        return [
            value.__qualname__,
            _library(value.__module__) or (value.__bases__, _members(value)),
        ]
    if isinstance(value, Enum):
        return [type(value), value.value]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, PurePath):
        return [value.name, value.suffix in READ_FILES and stamp(Path(value))]
    if type(value) in (list, set):
        return [tuple(value) if type(value) is list else frozenset(value)]
    if type(value) in (dict, MappingProxyType):
        return [tuple(value.items())]
    if type(value).__module__.startswith("ardepth.runtime"):
        return []
    with contextlib.suppress(Exception):  # not every object can say what it holds
        if hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        if hasattr(value, "detach") and hasattr(value, "cpu"):  # a PyTorch tensor
            return [value.detach().cpu().double().numpy()]
        custom = copyreg.dispatch_table.get(type(value))
        recipe = custom(value) if custom else value.__reduce_ex__(4)  # what `copy` works from
        return [tuple(tuple(part) if isinstance(part, Iterator) else part for part in recipe)]
    return [type(value), getattr(value, "__dict__", None)]


def _function_parts(function: FunctionType) -> Iterator[Any]:
    bound = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # a variable that has no value yet
            bound.append(cell.cell_contents)
    text, strings, names, imports = _read(function.__code__)
    scope = function.__globals__
    if library := _library(scope.get("__name__") or "__main__"):
        yield library, text, tuple(bound)  # a decorator's closure holds the function under it
        return
    files = tuple(string for string in strings if string.endswith(READ_FILES))
    if "environ" in names or "getenv" in names:
        yield tuple(map(os.environ.get, strings))
    yield text, files, function.__defaults__, function.__kwdefaults__, vars(function)
    bound += [scope[name] for name in names if name in scope]
    for name in imports:
        with contextlib.suppress(Exception):  # the function will fail by itself
            name = importlib.util.resolve_name(name, scope.get("__package__"))
            bound.append(_installed(name.partition(".")[0]) or importlib.import_module(name))
    yield from _named(bound, names, set())


def _named(values: list[Any], names: Collection[str], opened: set[str]) -> Iterator[Any]:
    """`values`, with each module replaced by those of its members that are among `names`."""
    for value in values:
        if not isinstance(value, ModuleType) or _library(value.__name__):
            yield value
        elif value.__name__ not in opened:
            opened.add(value.__name__)
            yield from _named([vars(value)[n] for n in names if n in vars(value)], names, opened)


@cache
def _read(code: CodeType) -> tuple[str, tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The code's digest, the strings that it holds, the names that it uses, and its imports."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "NOP"]
    values = [step.argval for step in steps if not isinstance(step.argval, CodeType)]
    values += [c for c in code.co_consts if type(c) is tuple]  # names of keyword arguments
    texts = [repr(sorted(v, key=repr) if type(v) is frozenset else v) for v in values]
    text = hashlib.sha256(repr(([step.opname for step in steps], texts)).encode()).hexdigest()
    constants = (step.argval for step in steps if step.opcode in dis.hasconst)
    held = (v for c in constants for v in (c if type(c) is tuple else (c,)))
    strings = tuple(v for v in held if isinstance(v, str) and v.isprintable())
    names = code.co_names
    imports: tuple[str, ...] = ()
    for i, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, members = (s.argval for s in steps[i - 2 : i])
            module = "." * (level if isinstance(level, int) else 0) + step.argval
            prefix = module + "." * bool(step.argval)
            members = members if isinstance(members, tuple) else ()
            imports += (module, *(prefix + member for member in members))
    for inner in (_read(c) for c in code.co_consts if isinstance(c, CodeType)):
        text, strings = text + inner[0], strings + inner[1]
        names, imports = names + inner[2], imports + inner[3]
    return text, strings, tuple(dict.fromkeys(names)), imports


def _members(owner: type | ModuleType) -> tuple:
    """The members of a class or module, without dunder values and annotation functions."""
    return tuple(
        (name, member)
        for name, member in vars(owner).items()
        if isinstance(member, FunctionType) or not name[:1] == name[-1:] == "_"  # Python's own
        if not name.startswith("__annotate")
    )


def _library(module: str) -> str:
    """The name and version of a module that is not followed; empty for one that is."""
    package = str(module).partition(".")[0]
    if package in ("ardepth", "paper_repro", "__main__"):
        return module if module.startswith("ardepth.runtime") else ""
    return (installed := _installed(package)) and f"{module} {installed}"


@cache
def _installed(package: str) -> str:
    """The version of a package that pip put in place; empty for code that can be edited."""
    if package in sys.stdlib_module_names:
        return "python"
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(package)
        if spec and package not in ("ardepth", "paper_repro"):
            place = Path([*(spec.submodule_search_locations or ()), spec.origin or ""][0])
            return _records(place.parent).get(place.name, "")
    return ""


@cache
def _records(folder: Path) -> dict[str, str]:
    """For each top-level name in `folder`, a digest of the list of its files and their hashes."""
    digests: dict[str, str] = {}
    for record in sorted(folder.glob("*.dist-info/RECORD")):
        lines = [line for line in record.read_bytes().splitlines() if b".py," in line]
        digest = hashlib.sha256(b"".join(lines)).hexdigest()
        digests |= {os.fsdecode(line.split(b",")[0].split(b"/")[0]): digest for line in lines}
    return digests
