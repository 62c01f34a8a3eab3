"""The default method's tuned constants: one set for every prior, sensor and pattern."""

from typing import NamedTuple

# The length over which the last correction at each anchor dies away, in the Dirichlet solve.
FADE = 0.003


class Constants(NamedTuple):
    """Lengths are in units of √(height · width), and depths in log depth."""

    pull: float = 0.12  # of λ toward the prior's own coordinate
    tolerance: float = 0.15  # an anchor further than this from its neighbours is suspect
    footprint: float = 0.65  # anchors count as means if that leaves under this share of the error

    # Kriging. Amplitudes are relative to the finest surface term, depths to the anchors' spread.
    length: float = 0.065  # of the finest scale; the others are 4 and 16 times longer
    depth_length: float = 0.21  # likewise, times 3 and 9
    growth: float = 2.0  # of the amplitude from one scale to the next
    shared: float = 0.45  # the error that neighbours share whatever their depth
    tilt: float = 0.9  # the error that goes with a surface's slope in the image,
    steep: float = 35.0  # up to this slope
    detail: float = 2.5  # the error in the strength of the prior's fine relief,
    deep: float = 1.0  # up to this relief
    noise: float = 0.55
    edge_noise: float = 0.03  # noise grows by the change in depth over this length
    surprise: float = 3.5  # a node this many typical misfits off counts half
    rim: float = 4.0  # an anchor's chance to be a node goes as crowding^−rim

    # The local gain, in a wide pass and a narrow one.
    wide_window: float = 0.6  # in anchor spacings
    narrow_window: float = 0.0034
    offset_ridge: float = 0.003
    wide_ridge: float = 6e-5
    narrow_ridge: float = 3e-6
    wide_outlier: float = 0.1  # an anchor with this residual counts half
    narrow_outlier: float = 0.3
    edge_slope: float = 4.0  # and so does one on a slope this steep


TUNED = Constants()
