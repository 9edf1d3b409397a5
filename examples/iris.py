"""Which iris is it? How the number of neighbours and the metric change the answer.

Usage: python examples/iris.py iris.data
"""

import sys

import covey


def main(file):
    iris = covey.read(file, target=5)
    X, X_test, y, y_test = covey.train_test_split(iris.X, iris.y, test_size=0.3)
    for metric in "euclidean", "manhattan", "cosine":
        for k in 1, 5, 75, "auto":
            model = covey.KNeighborsClassifier(k, metric=metric).fit(X, y)
            print(f"{metric}, k={k}: {model.score(X_test, y_test):.3f}")

    distances, rows = covey.NearestNeighbors(3).fit(X).kneighbors(X_test[:1])
    found = (f"{y[row]} at {gap:.2f}" for row, gap in zip(rows[0], distances[0], strict=True))
    print(f"Nearest to one {y_test[0]}: {', '.join(found)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
