"""Options that take one of a few words. The command reads them before it loads JAX."""

from typing import Any, Literal, get_args

Method = Literal["default", "paper"]
SequenceMode = Literal["auto", "off", "online", "offline"]


def check_choice(name: str, value: str, choices: Any) -> None:
    """Raises unless `value` is one of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {get_args(choices)}, not {value!r}")


def check_sequence(sequence: SequenceMode, method: Method) -> None:
    check_choice("sequence", sequence, SequenceMode)
    if method == "paper" and sequence in ("online", "offline"):
        raise ValueError("--sequence needs the default method: the paper's takes one frame")
