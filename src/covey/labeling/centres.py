"""Labelling by k-means: an answer names its row's centre, and rows take their nearest centre's."""

import numpy as np

from covey.base.transformer import transformed
from covey.cluster.kmeans import KMeans


def centre_codes(kmeans: KMeans, points: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each centre's class, from the nearest of its answered `points`, or -1."""
    distances = transformed(kmeans, points)
    order = np.argsort(-distances.min(axis=1), kind="stable")
    named = np.full(distances.shape[1], -1)
    for row in order:
        named[distances[row].argmin()] = codes[row]
    return named


def label_by_centre(
    kmeans: KMeans, named: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The class of the nearest named centre, and how far ahead it is of the next class's.

    A row whose own centre has no name has the confidence 0.
    """
    codes, confidence = np.empty(len(points), int), np.empty(len(points))
    step = 1 + 2**22 // len(named)
    for start in range(0, len(points), step):
        part = slice(start, start + step)
        distances = transformed(kmeans, points[part])
        reached = named[distances.argmin(axis=1)] >= 0
        distances[:, named < 0] = np.inf
        codes[part], own = named[distances.argmin(axis=1)], distances.min(axis=1)
        rival = np.where(named == codes[part, None], np.inf, distances).min(axis=1)
        confidence[part] = reached * (
            1 - np.divide(own, own + rival, out=np.full_like(own, 0.5), where=rival > 0)
        )
    return codes, confidence
