"""Fingerprints of the code behind a stored result, so that a stale one is never reused."""

import ast
import hashlib
import json
import platform
import re
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

_PACKAGE = Path(__file__).parents[1]
_DOCSTRING = re.compile(r"""Expr\(value=Constant\(value=(['"])(?:\\.|(?!\1)[^\\])*\1\)\)(, )?""")
_LIBRARIES = ("ardepth", "jax", "jaxlib", "jaxopt", "numpy", "scipy", "pillow")
_version = cache(metadata.version)
FORMAT_VERSION = 2  # of the files that users keep; those that state none have version 1


def file_versions() -> dict[str, Any]:
    """The fields with which a file says what wrote it."""
    return {"format_version": FORMAT_VERSION, "ardepth_version": _version("ardepth")}


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:32]


def source_fingerprint(paths: Iterable[Path]) -> str:
    return fingerprint([path.read_bytes() for path in sorted(paths)])


@cache
def code_fingerprint(*parts: str) -> str:
    """Of these modules and packages of ardepth. Comments, docstrings and layout do not count."""
    found = (
        _PACKAGE.glob(pattern) for part in parts for pattern in (f"{part}.py", f"{part}/**/*.py")
    )
    code = (ast.dump(ast.parse(path.read_bytes())) for paths in found for path in sorted(paths))
    return fingerprint([_DOCSTRING.sub("", tree) for tree in code])


@cache
def versions() -> dict[str, str]:
    """Of all that computes a result. `code` covers ardepth, without its commands and pictures."""
    sources = (
        p for p in _PACKAGE.rglob("*.py") if p.relative_to(_PACKAGE).parts[0] not in ("cli", "viz")
    )
    return {name: _version(name) for name in _LIBRARIES} | {
        "python": platform.python_version(),
        "backend": jax.default_backend(),
        "code": source_fingerprint(sources),
    }
