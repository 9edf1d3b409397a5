"""One model of each kind. Run this file to store any kind that tests/stored does not have yet."""

import json
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import covey
from covey.store.models import FORMAT

X, LABELS, _ = covey.make_blobs(30, 3, 3)
TABLE = pl.DataFrame(
    {"height": X[:, 0], "weight": 100 * X[:, 1], "kind": np.array(list("abc"))[LABELS]}
)

PICTURES = np.random.default_rng(0).integers(256, size=(30, 8, 8, 3), dtype=np.uint8)
RAMPS = (np.arange(3 * 192).reshape(3, 8, 8, 3) ** 2 % 251).astype(np.uint8)

SHOP = pl.DataFrame(
    {
        "day": np.datetime64("2020-01-01") + 23 * np.arange(90),
        "spent": np.exp(np.random.default_rng(0).normal(3, 2, 90)),
        "age": [None if row % 9 == 1 else 20.0 + row * 7 % 50 for row in range(90)],
        "plan": ["basic", "plus", "basic", "pro", None] * 18,
        "note": [
            f"my {thing} is {state}" for thing in ("card", "app", "loan") for state in range(30)
        ],
        "size": np.tile(X[:, 0], 3),
        "kind": np.array(list("abc"))[np.tile(LABELS, 3)],
    }
)
COLUMNS = "day,spent,age,plan"

KINDS = {
    "KMeans": lambda: covey.KMeans(3).fit(X),
    "StandardScaler": lambda: covey.StandardScaler().fit(X),
    "NearestNeighbors": lambda: covey.NearestNeighbors(2).fit(X),
    "KNeighborsClassifier": lambda: covey.KNeighborsClassifier("auto").fit(X, TABLE["kind"]),
    "KNeighborsRegressor": lambda: covey.KNeighborsRegressor(3).fit(X, X[:, 0]),
    "PCA": lambda: covey.PCA(2, whiten=True).partial_fit(X),
    "LinearDiscriminantAnalysis": lambda: covey.LinearDiscriminantAnalysis().fit(X, LABELS),
    "Labeler": lambda: covey.Labeler().fit(X).teach(range(9), TABLE["kind"][:9]),
    "Labeler-centres": lambda: covey.Labeler("centres", 2).fit(X).teach(range(9), LABELS[:9]),
    "Labeler-pictures": lambda: covey.Labeler().fit(PICTURES).teach(range(9), LABELS[:9]),
    "LinearRegression": lambda: covey.LinearRegression().fit(X, np.c_[LABELS, X[:, 0] ** 2]),
    "PolynomialFeatures": lambda: covey.PolynomialFeatures().fit(X),
    "PolynomialRegression": lambda: covey.PolynomialRegression().fit(X, X[:, 0] ** 2),
    "regress": lambda: covey.run_regress(TABLE, 2, target="height").model,
    "neighbors": lambda: covey.run_neighbors(TABLE, 2).model,
    "classify": lambda: covey.run_classify(TABLE, target="kind", pca=2).model,
    "reduce": lambda: covey.run_reduce(TABLE, 2).model,
    "cluster": lambda: (
        covey.run_cluster(TABLE, 3, columns="height,weight,kind", missing="mean").model
    ),
    "sparse": lambda: covey.NearestNeighbors(2).fit(sparse.eye(30, 200_000) * X[0, 0]),
    "shop-cluster": lambda: covey.run_cluster(SHOP, 3, columns="spent,age,size", pca=2).model,
    "shop-neighbors": lambda: covey.run_neighbors(SHOP, 2, columns=COLUMNS).model,
    "shop-text": lambda: covey.run_cluster(SHOP[::9], 3, columns="note").model,
    "shop-regress": lambda: covey.run_regress(SHOP, target="size", method="neighbors").model,
    **{
        f"shop-{method}": lambda method=method: (
            covey.run_classify(SHOP, target="kind", method=method).model
        )
        for method in ("weighted", "lda", "lda_neighbors")
    },
    "pictures": lambda: covey.run_cluster(PICTURES, 3).model,
}


def answers(model, kind):
    """A few rows of what the model gives. The rows are written out, so that they never change."""
    rows = np.array([[1.0, -2, 3], [-8, 7, 0], [9, 9, -9]])
    if kind == "sparse":
        return np.hstack(model.kneighbors(sparse.eye(3, 200_000))).tolist()
    if kind.endswith("pictures") or kind.startswith("shop"):
        given = SHOP[:5] if kind.startswith("shop") else RAMPS
        return [list(row) for row in covey.run_predict(model, given).answers.rows()]
    table = pl.DataFrame({"height": rows[:, 0], "weight": 100 * rows[:, 1], "kind": list("abc")})
    found = covey.run_predict(model, table if isinstance(model, covey.Model) else rows).answers
    return [list(row) for row in found.rows()]


if __name__ == "__main__":
    folder = Path(__file__).with_name("stored") / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    index = folder / "answers.json"
    known = json.loads(index.read_text()) if index.exists() else {}
    for kind in KINDS.keys() - known.keys():
        covey.save(model := KINDS[kind](), folder / f"{kind}.covey")
        known[kind] = answers(model, kind)
    index.write_text(json.dumps(known, sort_keys=True) + "\n")
