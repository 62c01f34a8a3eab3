"""The default method's constants: one set for every prior, sensor and pattern.

docs/default.md says how they were chosen, and `python -m experiments.tune_constants` refits them.
Lengths are in cells (see `view`), and depths are logs. Within the process, depths count in their
own spread, and variances in the finest broad term's.
"""

from typing import NamedTuple


class Constants(NamedTuple):
    # The response.
    lam_doubt: float = 0.2  # τ_λ
    spread: float = 0.2  # the mean deviation of log depth in an ordinary scene,
    spread_doubt: float = 0.21  # and τ, the doubt in its log
    evidence: float = 6.0  # the most that n can be
    scarcity: float = 0.08  # over their number, the misfit assumed however well anchors fit
    trusted: float = 0.8  # how far the curve is followed beyond the anchors

    # Wrong and shifted measurements.
    gap: float = 0.18  # a clear difference in depth; within half of it, two depths are the same
    agreement: float = 0.85  # neighbours' residuals differ by this many typical ones
    wrong_rate: float = 0.003  # of a good sensor
    edge_share: float = 0.05  # the chance that an anchor lies across the prior's edge
    decisive: float = 4.0  # standard errors by which a shift must gain
    edge_error: float = 0.22  # by which a prior's own edges may be off
    footprint: float = 0.65  # measurements are means if that leaves this share of the edges' error

    # The process.
    amplitude: float = 0.5  # of the finest broad term, over the response's typical error
    length: float = 1.97  # of that term, in position
    depth_length: float = 0.157  # and in depth
    growth: float = 3.71  # from one broad term, or blur, to the next
    upright: float = 1.37  # the variance that runs up and down walls
    relief: float = 0.756  # the variance that goes with the features
    mistrust: float = 0.7  # the noise that comes with a large residual
    local: float = 0.626  # the widest local term's variance,
    local_decay: float = 0.252  # the next one's share of it,
    local_relief: float = 6.0  # and theirs that goes with the features
    blur: float = 0.1  # the finest features' width,
    sharp: float = 3.47  # and their weight
    detail: float = 0.817  # the weight of detail, beside a slope's
    saturation: float = 0.375  # features level off at this change in depth
    out_of_range: float = 0.12  # with this much of the image beyond it, the sensor's range ran out
    fade: float = 0.22  # of the Dirichlet solve's correction

    # The weights of σ's terms.
    sigma_sparse: float = 0.3
    sigma_hole: float = 0.75
    sigma_ran_out: float = 0.115
    sigma_outside: float = 0.3
    sigma_edge: float = 0.265
    sigma_noise: float = 0.9


TUNED = Constants()
