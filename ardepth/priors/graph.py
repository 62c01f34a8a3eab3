"""Runs an ONNX Runtime session, whatever precision its model was exported in."""

from typing import Any

import numpy as np

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}  # the others are NumPy's names


def run(session: Any, feeds: dict[str, Any], outputs: list[str]) -> list[np.ndarray]:
    """Returns the named outputs in float32. A feed that the graph does not take is ignored."""
    typed = {
        port.name: np.asarray(feeds[port.name], _TYPES.get(port.type, port.type[7:-1]), order="C")
        for port in session.get_inputs()
    }
    return [np.asarray(values, np.float32) for values in session.run(outputs, typed)]


def fixed_shape(port: Any) -> tuple[int, ...] | None:
    """The height and width that an image input requires, or None if it takes any size."""
    return tuple(port.shape[2:]) if all(isinstance(side, int) for side in port.shape[2:]) else None
