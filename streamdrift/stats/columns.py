"""Work on some columns of a table, where the others have nothing to show."""

import numpy as np


def spread_out(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Undoes `compress` along the last axis, with zero in the columns that the mask left out."""
    whole = np.zeros((*values.shape[:-1], len(columns)))
    whole[..., columns] = values
    return whole
