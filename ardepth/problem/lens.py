"""OpenCV's two models of lens distortion, which map a ray's (X/Z, Y/Z) to K⁻¹·pixel."""

import dataclasses
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.polynomial.polynomial import polyval

Pair = tuple[np.ndarray, np.ndarray]
ANGLES = np.linspace(0, np.radians(89.5), 2**14)  # from the axis; z means nothing from 90° on
STEPS, SETTLED = 20, 1e-6  # of the iteration that undoes the tangential terms


class Lens(Protocol):
    """A lens model. Both methods give NaN where the model does not hold."""

    def distort(self, x: np.ndarray, y: np.ndarray) -> Pair: ...
    def undistort(self, x: np.ndarray, y: np.ndarray) -> Pair: ...


@dataclasses.dataclass(frozen=True)
class OpenCVLens:
    """OpenCV's radial-tangential or fisheye lens.

    With r = |(x, y)|, a ray is moved along its radius to

        r·(1 + k1 r² + k2 r⁴ + k3 r⁶)/(1 + k4 r² + k5 r⁴ + k6 r⁶), and then by p1, p2, s1…s4;
        or, in a fisheye, to θ·(1 + k1 θ² + k2 θ⁴ + k3 θ⁶ + k4 θ⁸) with θ = atan r.

    Far from the axis these formulas decrease again, which would put points beside the camera into
    its image. So the model ends where the radius stops growing.
    """

    coefficients: tuple[float, ...]  # k1 k2 p1 p2 [k3 [k4 k5 k6 [s1 s2 s3 s4]]], or k1 k2 k3 k4
    fisheye: bool = False

    def distort(self, x: np.ndarray, y: np.ndarray) -> Pair:
        radius = np.sqrt(x * x + y * y)
        radius = np.where(radius <= np.tan(self._profile[0][-1]), radius, np.nan)
        gain, (dx, dy) = self._gain(radius), self._tangential(x, y)
        return gain * x + dx, gain * y + dy

    def undistort(self, x: np.ndarray, y: np.ndarray) -> Pair:
        angles, radii = self._profile
        dx = dy = np.zeros_like(x)
        for _ in range(STEPS):
            radial = x - dx, y - dy
            radius = np.maximum(np.sqrt(radial[0] ** 2 + radial[1] ** 2), 1e-12)
            gain = (np.tan(np.interp(radius, radii, angles, right=np.nan)) / radius).astype(x.dtype)
            ray = gain * radial[0], gain * radial[1]
            before, (dx, dy) = (dx, dy), self._tangential(*ray)
            if not np.any(abs(dx - before[0]) + abs(dy - before[1]) > SETTLED):
                break
        return ray

    @cached_property
    def _profile(self) -> Pair:
        """Angles from the axis and their distorted radii, for as long as those grow."""
        radii = np.tan(ANGLES) * self._gain(np.tan(ANGLES))
        end = 1 + np.argmin(np.append(np.diff(radii) > 0, False))
        return ANGLES[:end], radii[:end]

    def _gain(self, radius: np.ndarray) -> np.ndarray:
        if self.fisheye:
            radius = np.maximum(radius, 1e-12)
            angle = np.arctan(radius)
            return angle / radius * polyval(angle**2, (1, *self.coefficients))
        k1, k2, _, _, k3, k4, k5, k6 = (*self.coefficients, 0, 0, 0, 0)[:8]
        return polyval(radius**2, (1, k1, k2, k3)) / polyval(radius**2, (1, k4, k5, k6))

    def _tangential(self, x: np.ndarray, y: np.ndarray) -> Pair:
        if self.fisheye:
            return np.zeros_like(x), np.zeros_like(y)
        _, _, p1, p2, _, _, _, _, s1, s2, s3, s4 = (*self.coefficients, *8 * [0])[:12]
        square, shared = x * x + y * y, 2 * (p2 * x + p1 * y)
        return (
            shared * x + square * (p2 + s1 + s2 * square),
            shared * y + square * (p1 + s3 + s4 * square),
        )
