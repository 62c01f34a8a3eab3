import jax
import numpy as np

from ardepth.default import kriging
from ardepth.default.constants import TUNED


def test_the_weights_solve_the_gaussian_process():
    rng, k, n = np.random.default_rng(0), TUNED._replace(surprise=1e6), 200
    (row, column), depth, features = rng.random((2, n)), rng.normal(size=n), rng.normal(size=(2, n))
    residual, noise = np.sin(5 * row) + 0.1 * rng.normal(size=n), rng.uniform(0.1, 1, n)

    def gaussian(x, length):
        return np.exp(-0.5 * (np.subtract.outer(x, x) / length) ** 2)

    covariance = np.diag(noise) + sum(
        gaussian(row, down)
        * gaussian(column, across)
        * (variance * gaussian(depth, deep) + shared * features.T @ features)
        for down, across, deep, variance, shared in np.transpose(kriging._Terms.of(k))
    )
    fields = [row, column], depth, features, residual, noise
    nodes = kriging.Nodes(*map(np.float32, fields), np.ones(n, bool))
    weights = jax.jit(lambda nodes: kriging.fit_weights(nodes, k))(nodes)
    np.testing.assert_allclose(weights, np.linalg.solve(covariance, residual), atol=0.02)

    # The preconditioner only changes the speed, so it needs a check of its own.
    apply = kriging._partial_inverse(jax.numpy.float32(covariance - np.diag(noise)), nodes.noise)
    preconditioned = np.linalg.eigvals(jax.jit(jax.vmap(apply))(np.float32(covariance))).real
    assert 0 < preconditioned.max() / preconditioned.min() < np.linalg.cond(covariance) / 20
