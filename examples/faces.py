"""Who is in the photo? Nearest neighbours, eigenfaces and k-means on labelled faces.

Usage: python examples/faces.py lfw20.npz out
"""

import sys
from pathlib import Path

import numpy as np

import covey
from covey.report.charts import colour
from covey.report.page import Card, Report, Section
from covey.report.pictures import Gallery, Painter


def split(faces, most=50):
    """At most 50 photos a person, so that nobody dominates, and a quarter held out."""
    kept = np.sort(np.concatenate([np.flatnonzero(faces.y == who)[:most] for who in set(faces.y)]))
    return covey.train_test_split(faces.X[kept], faces.y[kept], test_size=0.25)


def one_neighbour_scores(X, X_test, y, y_test):
    scaler = covey.StandardScaler().fit(X)
    Z, Z_test = scaler.transform(X), scaler.transform(X_test)
    spaces = {"pixels": (X, X_test)}
    for name, whiten in ("PCA-100", False), ("whitened PCA-100", True):
        pca = covey.PCA(100, whiten=whiten).fit(Z)
        spaces[name] = pca.transform(Z), pca.transform(Z_test)
    return {
        name: covey.KNeighborsClassifier(1).fit(train, y).score(test, y_test)
        for name, (train, test) in spaces.items()
    }


def cluster_cards(X, shape):
    scaler, pca = covey.StandardScaler(), covey.PCA(100)
    Z = pca.fit_transform(scaler.fit_transform(X))
    kmeans = covey.KMeans(10, init="random", stop="sum_l1", tol=2**-23, max_iter=10_000).fit(Z)
    centres = scaler.inverse_transform(pca.inverse_transform(kmeans.cluster_centers_))
    distances, painter = kmeans.transform(Z), Painter(shape)
    for cluster, centre in enumerate(centres):
        members = np.flatnonzero(kmeans.labels_ == cluster)
        members = members[distances[members, cluster].argsort()]
        shown = {"centre": centre, "closest": X[members[0]], "furthest": X[members[-1]]}
        gallery = Gallery({"": [painter.paint(row, name) for name, row in shown.items()]}, "large")
        yield Card(f"Cluster {cluster}: {len(members)} faces", colour(cluster), gallery=gallery)


def main(file, folder):
    faces = covey.read(file, target="target")
    X, X_test, y, y_test = split(faces)
    for name, score in one_neighbour_scores(X, X_test, y, y_test).items():
        print(f"1-NN on {name}: {score:.3f}")

    # This report has the 2-D view, the eigenfaces, and a face rebuilt from them.
    reduction = covey.run_reduce(X, 100, scale=True, image_shape=faces.image_shape)
    reduction.save(folder, force=True)
    print(f"Components for 95% of the variance: {reduction.counts[0.95]}")

    cards = list(cluster_cards(X, faces.image_shape))
    print(*(card.title for card in cards), sep="\n")
    answer = "k-means groups these photos by light and background more than by who is in them."
    Report("Ten clusters of faces", answer, [Section("Clusters", cards)]).save(
        Path(folder, "clusters.html")
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
