"""Fingerprints of the code behind a stored result, so that a stale one is never reused."""

import hashlib
import json
import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

_LIBRARIES = ("ardepth", "jax", "jaxlib", "jaxopt", "numpy", "scipy", "pillow")


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:32]


def source_fingerprint(paths: Iterable[Path]) -> str:
    return fingerprint([path.read_bytes() for path in sorted(paths)])


@cache
def versions() -> dict[str, str]:
    """Of all that computes a result. `code` covers ardepth, without its commands and pictures."""
    package = Path(__file__).parents[1]
    sources = (
        p for p in package.rglob("*.py") if p.relative_to(package).parts[0] not in ("cli", "viz")
    )
    return {name: metadata.version(name) for name in _LIBRARIES} | {
        "python": platform.python_version(),
        "backend": jax.default_backend(),
        "code": source_fingerprint(sources),
    }
