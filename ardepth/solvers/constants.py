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
    shift: float = 0.025  # of the prior's edges
    sharpness: float = 4.0  # the error in the strength of the prior's fine detail
    noise: float = 0.45
    edge_noise: float = 0.025  # noise grows by the change in depth over this length
    surprise: float = 3.0  # a node this many typical misfits off counts half
    # The local gain, in two passes.
    window: float = 0.55  # of the first pass, in anchor spacings; the second has 0.45 of it
    offset_ridge: float = 0.06
    gain_ridge: float = 1e-4
    edge_slope: float = 8.0  # an anchor on a slope this steep counts half
    outlier: float = 0.2  # and so does one with this residual
    fade: float = 0.01  # the length over which the last correction at each anchor dies away
