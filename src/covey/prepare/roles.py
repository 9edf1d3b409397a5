"""What a method of predicting needs to know about the features of a preparation."""

import numpy as np

from covey.prepare.dataset import Dataset
from covey.prepare.dates import Dates
from covey.prepare.numbers import Numbers, share_a_unit
from covey.prepare.preparation import Preparation

# A table with this many numbered columns, and no others, holds an embedding or pixels.
FEWEST_IN_A_MATRIX = 32
# That of a flag which is set in half of the rows (Gelman 2008).
FLAG_STD = 0.5


def is_plain_matrix(preparation: Preparation, data: Dataset) -> bool:
    """Whether the rows are pixels or an embedding as given, whose columns mean nothing alone."""
    if not all(isinstance(encoder, Numbers) for encoder in preparation.encoders):
        return False
    names = preparation.columns.columns
    numbered = len(names) >= FEWEST_IN_A_MATRIX and share_a_unit(names)
    return numbered or bool(data.image_shape) or not data.is_table


def weight_groups(preparation: Preparation) -> np.ndarray:
    """A number for each feature. Those of one category, or of one text, have the same."""
    if preparation.pca:
        return np.arange(preparation.pca.n_components_)
    starts = [
        isinstance(encoder, Numbers | Dates) or place == 0
        for encoder in preparation.encoders
        for place in range(len(encoder.sources))
    ]
    return np.cumsum(starts) - 1


def least_stds(preparation: Preparation, sample: np.ndarray) -> np.ndarray:
    """For each feature, the least deviation that a ridge should take it to have.

    Standardising would stretch a rare flag, and so spare the coefficient that has least to go on.
    """
    own = {name for encoder in preparation.encoders for name in encoder.numeric_columns}
    measured = np.array([name in own for name in preparation.feature_names])
    flags = ((sample == 0) | (sample == 1)).all(axis=0)
    return np.where(flags | ~measured, FLAG_STD, 0.0)
