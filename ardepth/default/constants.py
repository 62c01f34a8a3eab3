"""The default method's tuned constants: one set for every prior, sensor and pattern."""

from typing import NamedTuple

# The length over which the last correction at each anchor dies away, in the Dirichlet solve.
FADE = 0.004


class Constants(NamedTuple):
    """Lengths are in units of √(height · width), and depths in log depth."""

    pull: float = 0.62  # of λ toward the prior's own coordinate
    tolerance: float = 0.22  # an anchor further than this from its neighbours is suspect
    footprint: float = 0.55  # anchors count as means if that leaves under this share of the error
    stretch: float = 2.0  # of depths beyond a sensor's range, over the response's relative error

    # Kriging. Amplitudes are relative to the finest surface term, depths to the anchors' spread.
    length: float = 0.08  # of the finest term
    depth_length: float = 0.25
    growth: float = 2.8  # of the amplitude from one scale to the next
    upright: float = 1.6  # the error that runs up and down a wall or a door
    tilt: float = 1.85  # the error that goes with a surface's slope in the image,
    relief: float = 0.95  # and with its other features,
    saturation: float = 0.3  # up to this change in depth
    noise: float = 0.35
    edge_noise: float = 0.05  # noise grows by the change in depth over this length,
    mistrust: float = 0.33  # and by this for each typical error of the response at the node
    surprise: float = 2.3  # a node this many typical misfits off counts half
    rim: float = 4.0  # an anchor's chance to be a node goes as crowding^−rim

    # The local gain, in a wide pass and a narrow one.
    wide_window: float = 0.6  # in anchor spacings
    narrow_window: float = 0.0028
    offset_ridge: float = 0.001
    wide_ridge: float = 4e-4
    narrow_ridge: float = 1e-6
    edge_slope: float = 2.2  # an anchor on a slope this steep counts half


TUNED = Constants()
