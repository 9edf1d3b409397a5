"""The space in which rows are compared for labelling.

A picture becomes the square roots of its gradient histograms, and of its cells' colours. Their
principal components are partly whitened, which gives fine detail a say, and scaled to unit length.
Embeddings are compared by the direction of their principal components.
"""

import numpy as np

from covey.labeling.gradients import ORIENTATIONS, cell_histograms
from covey.reduce.pca import PCA

# Set on 10,000 rows held out of the training sets of MNIST and Fashion-MNIST.
# A stored Labeler applies WHITENING and COLOUR_WEIGHT to new rows: changing one needs a migration.
PICTURE_COMPONENTS, COMPONENTS = 128, 96
WHITENING = 0.4
COLOUR_WEIGHT = 0.5
# Set on rows held out of Banking77's training set. With 96, n-grams lose 4 points.
EMBEDDING_COMPONENTS = 256
_EVEN_LENGTHS = 0.1


def are_embeddings(rows: np.ndarray) -> bool:
    """Whether the rows are wide, and all of nearly one length."""
    if rows.shape[1] <= COMPONENTS:
        return False
    lengths = np.linalg.norm(rows[:: 1 + len(rows) // 2000].astype(np.float64), axis=1)
    return bool(lengths.std() < _EVEN_LENGTHS * lengths.mean())


def unit_rows(rows: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.where(lengths > 0, lengths, 1)


def picture_features(rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    pictures = rows.reshape(len(rows), *shape[:2], -1)
    cells = [
        cell_histograms(pictures[..., channel]) for channel in range(min(3, pictures.shape[3]))
    ]
    edges = sum(channel[..., :ORIENTATIONS] for channel in cells[1:]) + cells[0][..., :ORIENTATIONS]
    features = unit_rows(np.sqrt(edges, out=edges).reshape(len(rows), -1))
    if len(cells) < 3:
        return features
    colours = np.stack([channel[..., ORIENTATIONS] for channel in cells], axis=-1)
    colours = unit_rows((np.sign(colours) * np.sqrt(abs(colours))).reshape(len(rows), -1))
    return np.hstack([features, COLOUR_WEIGHT * colours])


def sharpened(scores: np.ndarray, pca: PCA) -> np.ndarray:
    variances = pca.explained_variance_
    scales = np.where(variances > 0, variances, np.inf) ** (-WHITENING / 2)
    return unit_rows(scores * scales.astype(scores.dtype))
