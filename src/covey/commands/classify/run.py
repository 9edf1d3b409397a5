"""`covey classify`: learn classes from labelled rows, and test on others.

Scaling, PCA, k and the best of several variants are all chosen on the training rows alone.
"""

import time
from collections.abc import Sequence
from itertools import product
from typing import Any

import polars as pl

from covey.base.scoring import stratified_split
from covey.base.settings import whole_number
from covey.commands.classify.report import classify_report
from covey.commands.classify.result import HELD_OUT, Classification, Trial
from covey.model.model import Model
from covey.neighbors.search import neighbor_count
from covey.neighbors.voting import MOST_TRIED, KNeighborsClassifier, leave_one_out, vote
from covey.prepare.columns import Columns
from covey.prepare.encoder import Purpose
from covey.prepare.examples import Examples, read_test_classes
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.prepare.plan import Plan
from covey.prepare.preparation import Preparation, usable_rows
from covey.prepare.prepared import Prepared
from covey.prepare.reader import read_dataset
from covey.prepare.targets import checked_classes, class_column, look_alike_classes
from covey.reading.options import ReadOptions
from covey.runtime.arguments import argument, with_groups
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted


@with_groups
def run_classify(
    source: Any,
    k: int | str = "auto",
    *,
    target: Any = None,
    test: Any = None,
    test_target: Any = None,
    metric: str | Sequence[str] = "euclidean",
    weights: str | Sequence[str] = "uniform",
    per_class: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    reading: ReadOptions,
) -> Classification:
    """Learn the `target` and test it: on `test`, or else on a fifth of the rows.

    `metric`, `weights` and `pca` may be lists, to compare.
    """
    data = read_dataset(source, target, choosing, reading, preparing, progress)
    column, plan = class_column(data), Plan.of(data, Purpose.PREDICTING, preparing)
    train = Examples.with_classes(usable_rows(plan, Columns(data)), column)
    checked_classes(data, train.columns.of(column))
    warnings = _left_out(train)
    if test is None:
        train, tested = map(train.take, stratified_split(train.y, HELD_OUT, seed))
    if per_class is not None:
        places = train.columns.of(column).to_frame("y").select(pl.int_range(pl.len()).over("y"))
        kept = places.to_series() < whole_number(per_class, argument("per_class"))
        train = train.take(kept.arg_true().to_numpy())
    if test is not None:
        tested = read_test_classes(
            test, test_target, data, Preparation.fit(plan, train.columns), reading
        )
        warnings += _left_out(tested) + tested.data.notes

    variants = list(product(_several(projecting.pca or 0), _several(metric), _several(weights)))
    trials: list[Trial] = []
    for components, name, weighting in variants:
        progress("Fitting and testing", len(trials), len(variants))
        count = k if k == "auto" else whole_number(k, argument("k"))
        whiten = projecting.whiten and (bool(components) or projecting.pca is None)
        knn = KNeighborsClassifier(count, weighting, name, device=preparing.device)
        projection = Projecting(components, whiten)
        trials.append(_trial(knn, plan, projection, train, tested, compare=len(variants) > 1))
    best = max(trials, key=lambda t: 0 if t.training is None else t.training[t.k - 1])
    return Classification(
        train,
        tested,
        trials,
        best,
        warnings + look_alike_classes(column),
        inputs=data.paths + tested.data.paths,
        draw=classify_report,
    )


def _several(given: Any) -> list[Any]:
    return list(dict.fromkeys(given if isinstance(given, list | tuple) else [given]))


def _left_out(examples: Examples) -> list[str]:
    if not (lost := len(examples.data) - len(examples)):
        return []
    rows = counted(lost, "row")
    return [f"Left out of {examples.data.name}, for a missing class or value: {rows}."]


def _trial(
    knn: KNeighborsClassifier,
    plan: Plan,
    projecting: Projecting,
    train: Examples,
    test: Examples,
    compare: bool,
) -> Trial:
    start = time.perf_counter()
    preparation = Preparation.fit(plan, train.columns, projecting)
    learnt, tested = (Prepared.of(preparation, part.columns) for part in (train, test))
    k = neighbor_count(knn.fit(learnt.to_keep(learnt.matrix), train.y))
    distances, indices = knn.kneighbors(tested.matrix, max(k, min(MOST_TRIED, len(train))))
    by_k = (vote(knn, distances, indices)[0] == test.y[:, None]).mean(axis=0)
    predicted, confidence = vote(knn, distances[:, :k], indices[:, :k])
    seconds = time.perf_counter() - start
    training = getattr(knn, "leave_one_out_", None)
    if training is None and compare and k < len(train):
        training = leave_one_out(knn, k)
    components = preparation.pca.n_components_ if preparation.pca else 0
    model = Model(knn, preparation, train.data.targets.columns)
    return Trial(
        model,
        tested,
        k,
        components,
        predicted[:, -1],
        confidence,
        indices[:, :k],
        by_k,
        training,
        seconds,
    )
