"""The usual pipeline: fill with the median, scale, one-hot encode, and fit.

As a script it does what the command does, but for the report. `classify` tests on a fifth of the
rows. `regress` cross-validates, and fits on all rows.

Usage: peer_tables.py classify|regress linear|boosting FILE TARGET UNUSED,COLUMNS FOLDER
"""

import pickle
import sys
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def read(path, target, unused):
    table = pd.read_csv(path, na_values=[" "])
    return table.drop(columns=[target, *filter(None, unused.split(","))]), table[target]


def pipeline(command, kind):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, _estimator(command == "classify", kind))


def _estimator(classes, kind):
    if kind == "linear":
        from sklearn.linear_model import LogisticRegression, RidgeCV

        return LogisticRegression(max_iter=1000) if classes else RidgeCV()
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    boosting = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    return boosting(random_state=0)


def main(command, kind, path, target, unused, folder):
    (X, y), model = read(path, target, unused), pipeline(command, kind)
    if command == "classify":
        X_train, X, y_train, y = train_test_split(X, y, test_size=0.2, stratify=y)
        model.fit(X_train, y_train)
    else:
        print(cross_val_score(model, X, y, scoring="neg_root_mean_squared_error"))
        model.fit(X, y)
    X.assign(actual=y, predicted=model.predict(X)).to_csv(Path(folder, "predictions.csv"))
    Path(folder, "model.pickle").write_bytes(pickle.dumps(model))


if __name__ == "__main__":
    main(*sys.argv[1:])
