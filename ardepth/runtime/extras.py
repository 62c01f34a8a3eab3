"""Optional dependencies, imported on use."""

import importlib
from types import ModuleType


class MissingExtra(ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Imports `module`, or says how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'this needs {module}: run pip install ".[{extra}]" in the ardepth checkout'
        ) from error
