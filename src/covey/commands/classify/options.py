"""The options of `covey classify`."""

from typing import Annotated

from typer import Option

import covey
from covey.commands.classify import FILES
from covey.commands.options import (
    File,
    Output,
    Seed,
    Target,
    Test,
    TestTarget,
    each_of,
    settings,
)
from covey.commands.running import run_job
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.reading.options import ReadOptions
from covey.runtime.arguments import number_or_word


def classify(
    file: File,
    *,
    target: Target = None,
    test: Test = None,
    test_target: TestTarget = None,
    method: Annotated[
        str,
        Option(
            help="neighbors, weighted, lda or lda_neighbors. By default, the best of them.",
            metavar="NAME",
        ),
    ] = "auto",
    k: Annotated[str, Option("-k", help="How many neighbours vote.", metavar="N|auto")] = "auto",
    metric: Annotated[
        list[str] | None,
        Option(
            help="How distance is measured: euclidean (the default), manhattan or cosine.",
            metavar="A,B",
        ),
    ] = None,
    weights: Annotated[
        list[str] | None, Option(help="uniform (the default) or distance.", metavar="A,B")
    ] = None,
    per_class: Annotated[
        int | None, Option(help="Learn from only the first N rows of each class.", metavar="N")
    ] = None,
    seed: Seed = 0,
    output: Output,
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    reading: ReadOptions,
) -> None:
    """Learn classes by nearest neighbours or discriminants, and test how well that works.

    Without --test, 20% of each class is held out. With -k, --metric, --weights or --pca, the method
    is plain neighbours, and several values of the last three (--pca 0 is none) are compared.

    Example: covey classify penguins.csv --target species -o out
    """
    options = settings(
        preparing,
        projecting,
        choosing,
        reading,
        target=target,
        test=test,
        test_target=test_target,
        per_class=per_class,
        seed=seed,
        method=method,
        metric=each_of(metric) if metric else None,
        weights=each_of(weights) if weights else None,
        pca=projecting.pca and each_of([str(projecting.pca)]),
    )
    run_job(
        lambda progress: covey.run_classify(file, number_or_word(k), progress=progress, **options),
        output,
        FILES,
        [file],
    )
