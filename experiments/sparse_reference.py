"""The paper's residual system as a float64 SciPy matrix: it shares no code with the package."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu


def assemble(
    residual: np.ndarray,
    anchors: np.ndarray,
    valid: np.ndarray,
    data_weight: float = 1e-3,
    laplacian_weight: float = 1e-3,
) -> tuple[sp.csr_matrix, np.ndarray]:
    """The matrix and right-hand side for the valid, unmeasured pixels, in raster order."""
    height, width = valid.shape
    adjacency = sp.kronsum(sp.eye(width, k=1), sp.eye(height, k=1), format="csr")
    adjacency = (adjacency + adjacency.T)[valid.ravel()][:, valid.ravel()]
    laplacian = sp.diags(np.ravel(adjacency.sum(axis=1))) - adjacency
    energy = (
        laplacian + data_weight * sp.eye(valid.sum()) + laplacian_weight * laplacian @ laplacian
    )
    free = ~anchors[valid]
    rows = energy.tocsr()[free]
    return rows[:, free], -rows[:, ~free] @ residual[anchors].astype(np.float64)


def solve_directly(
    residual: np.ndarray, anchors: np.ndarray, valid: np.ndarray, *weights: float
) -> np.ndarray:
    """The exact extension of `residual` from the measurements."""
    matrix, rhs = assemble(residual, anchors, valid, *weights)
    solution = np.where(anchors, residual, 0).astype(np.float64)
    if rhs.size:
        factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        solution[valid & ~anchors] = factors.solve(rhs)
    return solution
