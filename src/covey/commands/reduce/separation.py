"""How well the classes of a target part along the discriminants."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.base.scoring import stratified_split
from covey.prepare.prepared import Prepared
from covey.reduce.gain import information_gain
from covey.reduce.lda import LinearDiscriminantAnalysis, fit_coded
from covey.runtime import chunks
from covey.runtime.sampling import sampled_rows

# Information gain and the held-out accuracy are measured on at most this many rows.
MOST_SCORED = 500_000


@dataclass(frozen=True)
class Separation:
    """`labelled` are the rows that have a class, and `codes` their places in `lda.classes_`.

    `accuracy` is LDA's on a held-out fifth, if the classes are large enough to hold one out.
    """

    labelled: Prepared
    codes: np.ndarray
    lda: LinearDiscriminantAnalysis
    gains: np.ndarray
    accuracy: float | None
    baseline: float


def separate(
    labelled: Prepared, column: pl.Series, classes: pl.Series, count: int | None, seed: int
) -> Separation:
    """`column` has the class of each labelled row, and `count` is how many directions to keep."""
    codes = chunks.to_array(chunks.mapped(classes.search_sorted, column))
    lda = fit_coded(LinearDiscriminantAnalysis(count), labelled.matrix, codes, classes.to_numpy())
    sample = sampled_rows(len(codes), MOST_SCORED)
    rows, scored = labelled.take(sample), codes[sample]
    accuracy, baseline = None, float(lda.priors_.max())
    if not np.ptp(scored):
        return Separation(labelled, codes, lda, np.zeros(lda.n_features_in_), accuracy, baseline)
    if len(scored) >= 2 * len(classes):
        train, test = stratified_split(scored, random_state=seed)
        trial = LinearDiscriminantAnalysis().fit(rows.take(train).matrix, scored[train])
        accuracy = trial.score(rows.take(test).matrix, scored[test])
        baseline = float(np.mean(scored[test] == lda.priors_.argmax()))
    return Separation(
        labelled, codes, lda, information_gain(rows.matrix, scored), accuracy, baseline
    )
