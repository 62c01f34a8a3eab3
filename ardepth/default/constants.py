"""The default method's constants: one set for every prior, sensor and pattern.

docs/default.md says how they were chosen, and `python -m experiments.tune_constants` refits them.
Lengths are in cells (see `view`), and depths are logs. Within the process, depths count in their
own spread, and variances in the finest broad term's.
"""

from typing import NamedTuple

import jax


class Constants(NamedTuple):
    # The response.
    lam_doubt: float = 0.2  # τ_λ
    spread: float = 0.2  # the mean deviation of log depth in an ordinary scene,
    spread_doubt: float = 0.21  # and τ, the doubt in its log
    evidence: float = 6.0  # the most that n can be
    scarcity: float = 0.08  # over their number, the misfit assumed however well measurements fit
    trusted: float = 0.8  # how far the curve is followed beyond the measurements

    # Wrong and shifted measurements.
    gap: float = 0.18  # a clear difference in depth; within half of it, two depths are the same
    agreement: float = 0.85  # neighbours' residuals differ by this many typical ones
    wrong_rate: float = 0.003  # of a good sensor
    edge_share: float = 0.05  # the chance that a measurement lies across the prior's edge
    decisive: float = 4.0  # standard errors by which a shift must gain
    edge_error: float = 0.22  # by which a prior's own edges may be off
    footprint: float = 0.65  # measurements are means if that leaves this share of the edges' error

    # The process.
    amplitude: float = 0.354  # of the finest broad term, over the response's typical error
    length: float = 2.41  # of that term, in position
    depth_length: float = 0.158  # and in depth
    growth: float = 3.0  # of the length from one term to the next
    depth_growth: float = 4.04  # and of a broad term's amplitude and its length in depth
    upright: float = 2.83  # the variance that runs up and down walls
    relief: float = 6.52  # the variance that goes with the features
    mistrust: float = 1.05  # the noise that comes with a large residual
    edge_noise: float = 97.8  # and the variance that comes with a steep slope
    local: float = 0.873  # the widest local term's variance,
    local_relief: float = 40.0  # and the narrow one's that goes with the features
    patchy: float = 2.61  # the power of the local error to which their amplitude is proportional
    blur: float = 0.0921  # the finest features' width,
    sharp: float = 2.51  # and their weight
    saturation: float = 0.429  # features level off at this change in depth
    out_of_range: float = 0.12  # with this much of the image beyond it, the sensor's range ran out
    fade: float = 0.22  # of the Dirichlet solve's correction

    # The weights of σ's terms.
    sigma_sparse: float = 0.852
    sigma_hole: float = 0.608
    sigma_ran_out: float = 0.0435
    sigma_outside: float = 0.399
    sigma_edge: float = 0.217


@jax.tree_util.register_static
class Fixed(Constants):
    """Constants that are compiled into a program. Plain ones are traced, so they can be fitted."""


TUNED = Fixed()
