"""k-means by hand on three blobs: assign, update, and stop when the centres stand still.

Usage: python examples/kmeans_steps.py out
"""

import sys
from pathlib import Path

import covey
from covey.report.charts import Plot
from covey.report.page import Report, Section


def main(folder):
    X = covey.make_blobs(300, n_clusters=3, spread=3).X
    centres, plots = X[X[:, 0].argsort()[:3]], []  # A poor start: the three leftmost rows.
    while True:
        labels = covey.assign(X, centres)
        step = f"Step {len(plots)}: loss {covey.mean_squared_distance(X, centres, labels):.2f}"
        print(step)
        plots.append(Plot.over(step, ("x", X[:, 0]), ("y", X[:, 1])).dots(*X.T, labels))
        for cluster, centre in enumerate(centres):
            plots[-1].pin(*centre, str(cluster), cluster)
        before, centres = centres, covey.update(X, labels)
        if covey.converged(before, centres, threshold=1e-9):
            break
    print(f"KMeans: loss {covey.KMeans(3).fit(X).inertia_ / len(X):.2f}")

    Path(folder).mkdir(exist_ok=True)
    answer = f"From a poor start, the centres stand still after {len(plots) - 1} steps."
    Report("k-means, step by step", answer, [Section("Steps", plots)]).save(
        Path(folder, "steps.html")
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
