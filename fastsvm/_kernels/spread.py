"""How evenly rows spread over the directions of a kernel's feature space.

Rows that keep to a few directions need few support vectors to tell them apart. Rows that are all about as far from
each other nearly all become support vectors.
"""

import numpy as np

from fastsvm._core.kernel import Source
from fastsvm._planning.routes import SPREAD_ROWS


def measure_spread(source: Source, rows: int) -> float | None:
    """The median eigenvalue of a sample's centred kernel matrix, over their mean: near 1 for orthogonal rows, and near
    0 for rows of low rank. None if the values are all alike, or overflow."""
    sample = np.arange(SPREAD_ROWS) * rows // SPREAD_ROWS
    K = source.block_array(sample, sample, True)
    with np.errstate(all="ignore"):
        centred = K - K.mean(axis=0) - K.mean(axis=1, keepdims=True) + K.mean()
        total = np.trace(centred)
        scaled = centred / total
    if not (total > 0 and np.isfinite(scaled).all()):
        return None
    return float(np.linalg.eigvalsh(scaled)[SPREAD_ROWS // 2] * SPREAD_ROWS)
