"""Options that take one of a few words. The command reads them before it loads JAX."""

from typing import Any, Literal, get_args

Method = Literal["default", "paper"]


def check_choice(name: str, value: str, choices: Any) -> None:
    """Raises unless `value` is one of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {get_args(choices)}, not {value!r}")
