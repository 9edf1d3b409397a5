"""`covey classify`: learn classes from labelled rows, and test on others.

The preparation, the method, k and the best of several variants are all chosen on the training rows.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from covey.base.scoring import stratified_split
from covey.base.settings import one_of, whole_number
from covey.commands.classify.methods import LDA, MOST_CLASSES, NAMES, PLAIN, Settings, candidates
from covey.commands.classify.report import classify_report
from covey.commands.classify.result import HELD_OUT, Classification, Trial
from covey.model.answers import matrix_answers
from covey.model.drivers import Driver, by_swapping
from covey.model.model import Model
from covey.neighbors.search import neighbor_count
from covey.neighbors.voting import MOST_TRIED, leave_one_out, vote
from covey.prepare.columns import Columns
from covey.prepare.encoder import Purpose
from covey.prepare.examples import Examples, read_test_classes
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.prepare.plan import Plan
from covey.prepare.preparation import Preparation, usable_rows
from covey.prepare.prepared import Prepared
from covey.prepare.reader import read_dataset
from covey.prepare.roles import is_plain_matrix, weight_groups
from covey.prepare.targets import checked_classes, class_column, look_alike_classes
from covey.reading.options import ReadOptions
from covey.runtime.arguments import argument, with_groups
from covey.runtime.errors import InputError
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
    method: str = "auto",
    metric: str | Sequence[str] | None = None,
    weights: str | Sequence[str] | None = None,
    per_class: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    reading: ReadOptions,
) -> Classification:
    """Learn the `target` and test it: on `test`, or else on a fifth of the rows.

    `method` is "neighbors", "weighted", "lda" or "lda_neighbors". "auto" takes the best, or plain
    neighbours if `k`, `metric`, `weights`, `pca` or `whiten` is given. For plain neighbours,
    `metric`, `weights` and `pca` may be lists, to compare.
    """
    variants = list(product(_several(projecting.pca or 0), _several(metric), _several(weights)))
    if method == "auto" and (k, metric, weights, projecting) != ("auto", None, None, Projecting()):
        method = PLAIN
    one_of(method, argument("method"), ("auto", *NAMES))
    if len(variants) > 1 and method != PLAIN:
        raise InputError(
            f"Variants are compared only with {argument('method', PLAIN)}. Give one of each."
        )
    if method == LDA and preparing.device != "cpu" and not preparing.embeds:
        raise InputError(
            f"With {argument('method', LDA)}, nothing would run on"
            f" {argument('device', preparing.device)}. Leave one of them out."
        )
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
    unprojected = cache(lambda: Preparation.fit(plan, train.columns))
    if test is not None:
        tested = read_test_classes(test, test_target, data, unprojected(), reading)
        warnings += _left_out(tested) + tested.data.notes

    trials: list[Trial] = []
    for components, name, weighting in variants:
        progress("Fitting and testing", len(trials), len(variants))
        start = time.perf_counter()
        whiten = projecting.whiten and (bool(components) or projecting.pca is None)
        if components or whiten:
            preparation = Preparation.fit(plan, train.columns, Projecting(components, whiten))
        else:
            preparation = unprojected()
        settings = Settings(method, k, name, weighting, preparing.device)
        trials.append(_trial(settings, preparation, train, tested, start, len(variants) > 1))
    best = max(trials, key=lambda trial: trial.training_accuracy)
    sizes = train.columns.of(column).alias("class").value_counts(name="rows").sort("class")
    return Classification(
        train,
        tested,
        trials,
        best,
        dict(sizes.iter_rows()),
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
    settings: Settings,
    preparation: Preparation,
    train: Examples,
    test: Examples,
    start: float,
    compare: bool,
) -> Trial:
    learnt, tested = (Prepared.of(preparation, part.columns) for part in (train, test))
    groups, tried, estimator = weight_groups(preparation), [], None
    plain_matrix = is_plain_matrix(preparation, train.data)
    if settings.method == "auto":
        tried = [] if plain_matrix else candidates(learnt.matrix, train.y, groups, settings)
        winner = min(tried, key=lambda candidate: candidate.loss, default=None)
        settings = replace(settings, method=winner.method if winner else PLAIN)
        estimator = winner.fitted if winner else None
    estimator = estimator or settings.estimator(groups).fit(learnt.to_keep(learnt.matrix), train.y)
    model = Model(estimator, preparation, train.data.targets.columns)

    k = None if settings.method == LDA else neighbor_count(estimator)
    by_k = training = None
    if k and settings.method == PLAIN:
        distances, indices = estimator.kneighbors(
            tested.matrix, max(k, min(MOST_TRIED, len(train)))
        )
        by_k = (vote(estimator, distances, indices)[0] == test.y[:, None]).mean(axis=0)
        winners, confidence = vote(estimator, distances[:, :k], indices[:, :k])
        predicted, training = winners[:, -1], getattr(estimator, "leave_one_out_", None)
    else:
        answers = matrix_answers(estimator, tested, model.targets)
        predicted, confidence = (column.to_numpy() for column in answers)
    seconds = time.perf_counter() - start
    if training is None and compare and k and k < len(train):
        training = leave_one_out(estimator, k)
    return Trial(
        model,
        tested,
        settings.method,
        tried,
        k,
        predicted,
        confidence,
        float(np.mean(predicted == test.y)),
        by_k,
        training,
        [] if plain_matrix else _drivers(model, learnt, tested),
        seconds,
    )


def _drivers(model: Model, learnt: Prepared, tested: Prepared) -> list[Driver]:
    """The test rows' classes play no part."""
    estimator, preparation = model.estimator, model.preparation
    if preparation.pca or len(estimator.classes_) > MOST_CLASSES:
        return []
    return by_swapping(
        lambda rows, _: estimator.predict_proba(rows),
        tested.matrix,
        learnt.matrix,
        preparation.sources,
    )
