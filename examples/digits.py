"""Digits from 30 answers: by k-means centres, with and without PCA, and by the graph.

Usage: python examples/digits.py t10k-images-idx3-ubyte.gz t10k-labels-idx1-ubyte.gz
"""

import sys
import time

import numpy as np

import covey

LABELERS = {
    "Centres": covey.Labeler("centres", pca=None),
    "Centres after PCA-70": covey.Labeler("centres", pca=70),
    "Graph": covey.Labeler(),
}


def main(images, labels):
    digits = covey.read(images, target=labels)
    for name, labeler in LABELERS.items():
        start = time.perf_counter()
        asked = labeler.fit(digits.X.reshape(-1, *digits.image_shape)).suggest(30)
        labeler.teach(asked, digits.y[asked])  # The known labels stand in for a person.
        score = covey.accuracy(np.delete(digits.y, asked), np.delete(labeler.labels_, asked))
        print(f"{name}: {score:.3f} of the others right, in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
