"""The default method's tuned constants: one set for every prior, sensor and pattern."""

from typing import NamedTuple


class Constants(NamedTuple):
    """Lengths are in units of √(height · width), and depths in log depth."""

    pull: float = 0.2  # of λ toward the prior's own coordinate
    tolerance: float = 0.18  # an anchor further than this from its neighbours is suspect
    # The Gaussian process. Amplitudes are relative to that of the finest surface term.
    length: float = 0.055  # of the finest scale; the next ones are 4 and 16 times longer
    depth_length: float = 0.24  # likewise, times 3 and 9, in units of the anchors' spread
    growth: float = 2.1  # of the amplitude from one scale to the next
    shared: float = 0.45  # the error that neighbours share whatever their depth
    tilt: float = 0.6  # the error that goes with a surface's slope in the image
    steep: float = 20.0  # slopes level off at this many depth spreads a unit length
    noise: float = 0.45
    edge_noise: float = 0.025  # noise grows by the change in depth over this length
    surprise: float = 3.0  # a node this many typical misfits off counts half
    rim: float = 4.0  # an anchor is chosen as a node in proportion to its crowding to the −rim
    # The local gain, in a wide pass and a narrow one.
    wide_window: float = 0.6  # in anchor spacings
    narrow_window: float = 0.0034
    offset_ridge: float = 0.002
    wide_ridge: float = 6e-5
    narrow_ridge: float = 3e-6
    outlier: float = 0.2  # an anchor with this residual counts half
    edge_slope: float = 4.0  # and so does one on a slope this steep
    fade: float = 0.005  # the length over which the last correction at each anchor dies away
