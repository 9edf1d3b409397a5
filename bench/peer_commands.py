"""The other commands' work in pandas and scikit-learn, with their tables but with no report.

Usage: peer_commands.py COMMAND FILE FOLDER
"""

import pickle
import sys
import warnings
from pathlib import Path

import pandas as pd

warnings.simplefilter("ignore")
command, folder = sys.argv[1], Path(sys.argv[3])
table = pd.read_csv(sys.argv[2])
features = table.select_dtypes("number").drop(columns="id")
if command == "describe":
    features.describe().to_csv(folder / "columns.csv")
    features.groupby(table["region"]).agg(["count", "mean", "std", "min", "max"]).to_csv(
        folder / "classes.csv"
    )
    sys.exit()

from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402

if command == "neighbors":
    from sklearn.neighbors import NearestNeighbors

    model = NearestNeighbors(n_jobs=-1).fit(StandardScaler().fit_transform(features))
    distances, rows = model.kneighbors()
    table = pd.DataFrame(
        {"query": table.index.repeat(5), "neighbor": rows.ravel(), "distance": distances.ravel()}
    )
elif command == "classify":
    from sklearn.model_selection import train_test_split
    from sklearn.neighbors import KNeighborsClassifier

    train, test = train_test_split(table.index, test_size=0.2, stratify=table["region"])
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(5, n_jobs=-1))
    table.loc[test, "predicted"] = model.fit(features.loc[train], table["region"][train]).predict(
        features.loc[test]
    )
elif command == "reduce":
    from sklearn.decomposition import PCA

    model = make_pipeline(StandardScaler(), PCA(0.95)).set_output(transform="pandas")
    table = table.drop(columns=features.columns).join(model.fit_transform(features))
elif command == "regress":
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import train_test_split

    X, model = (
        pd.get_dummies(table.drop(columns=["id", "price"]), drop_first=True),
        LinearRegression(),
    )
    X_train, X_test, y_train, y_test = train_test_split(X, table["price"], test_size=0.2)
    print(model.fit(X_train, y_train).score(X_test, y_test))
    table["predicted"] = model.fit(X, table["price"]).predict(X)
elif command == "label":
    from sklearn.semi_supervised import LabelSpreading

    model = LabelSpreading("knn", alpha=0.99, n_jobs=-1)
    model.fit(
        StandardScaler().fit_transform(features), (table.index % 4).where(table.index < 20, -1)
    )
    table["label"] = model.transduction_
else:
    model = pickle.loads((folder / "fitted.pickle").read_bytes())
    table["predicted"] = model.predict(features)
table.to_csv(folder / "results.csv", index=False)
(folder / "model.pickle").write_bytes(pickle.dumps(model))
