"""`covey reduce`: a file's main directions, and its rows along them."""

from typing import Any

from covey.base.settings import one_of, whole_number
from covey.commands.reduce.mapping import NeighborMap
from covey.commands.reduce.report import map_report, reduce_report
from covey.commands.reduce.result import Reduction
from covey.commands.reduce.separation import Separation, separate
from covey.model.answers import answers_for
from covey.model.model import Model
from covey.prepare.encoder import Purpose
from covey.prepare.options import Choosing, Preparing
from covey.prepare.prepared import Prepared
from covey.prepare.reader import read_dataset
from covey.prepare.targets import checked_classes, class_column, look_alike_classes
from covey.reading.options import ReadOptions
from covey.reduce.neighbor_map import neighbor_map
from covey.reduce.pca import PCA
from covey.runtime.arguments import argument, with_groups
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent

DEFAULT_SHARE = 0.95
_UNUSED_TARGET = "The target was left out of the features, and is not used: {}"


@with_groups
def run_reduce(
    source: Any,
    components: int | float | str | None = None,
    *,
    method: str = "pca",
    whiten: bool = False,
    row: int | None = None,
    seed: int = 0,
    target: Any = None,
    progress: Progress = silent,
    preparing: Preparing,
    choosing: Choosing,
    reading: ReadOptions,
) -> Reduction | NeighborMap:
    """Project on `components`: a count, a share of the variance, or `"all"`.

    By default PCA keeps 95% of the variance, and LDA every discriminant. `method="map"` gives
    two coordinates that keep neighbours together.
    """
    by_pca = one_of(method, argument("method"), ("pca", "lda", "map")) == "pca"
    if method == "map" and (whiten or components not in (None, 2)):
        raise InputError(
            f"A map has two coordinates. Leave out {argument('components')} and"
            f" {argument('whiten')}, or use {argument('method', 'pca')}."
        )
    if method != "map" and preparing.device != "cpu" and not (preparing.embed or preparing.model):
        raise InputError(
            f"Components are found on the processor. {argument('device')} serves"
            f" {argument('method', 'map')} and {argument('embed', True)}."
        )
    if not by_pca and (whiten or isinstance(components, float)):
        raise InputError(
            f"{argument('whiten')} and a share of the variance are for PCA. Give LDA a count of"
            f" {argument('components')}."
        )
    if isinstance(components, int):
        whole_number(components, argument("components"))
    if components is None and by_pca:
        components = DEFAULT_SHARE
    wanted: Any = None if components == "all" else components
    data = read_dataset(source, target, choosing, reading, preparing, progress)
    prepared = Prepared.fit(data, Purpose.GROUPING, preparing)
    if method == "map":
        return _mapped(prepared, seed, progress)
    shown = int(prepared.rows[0 if row is None else prepared.place_of(row)])
    progress("Finding the components", 0, None)
    full = PCA().fit(prepared.X)

    separation, warnings = None, list[str]()
    if data.targets.width or not by_pca:
        progress("Parting the classes", 0, None)
        separation, warnings = _separation(prepared, None if by_pca else wanted, not by_pca, seed)
    estimator: Any
    if separation and not by_pca:
        estimator, axes = separation.lda, separation.lda.directions_
    else:
        estimator = full.truncated(wanted, whiten=whiten)
        axes = estimator.components_
    return Reduction(
        prepared,
        Model(estimator, prepared.preparation, data.targets.columns),
        answers_for(estimator, prepared, []),
        method,
        axes,
        full,
        separation,
        shown,
        warnings,
        inputs=data.paths,
        draw=reduce_report,
    )


def _mapped(prepared: Prepared, seed: int, progress: Progress) -> NeighborMap:
    data, classes, warnings = prepared.data, None, list[str]()
    if data.targets.width:
        try:
            checked_classes(data, prepared.columns.of(column := class_column(data)).drop_nulls())
            classes = column
        except InputError as error:
            warnings.append(_UNUSED_TARGET.format(error))
    points = neighbor_map(
        prepared.matrix, random_state=seed, device=data.work.device, progress=progress
    )
    return NeighborMap(prepared, points, classes, warnings, inputs=data.paths, draw=map_report)


def _separation(
    prepared: Prepared, count: int | None, needed: bool, seed: int
) -> tuple[Separation | None, list[str]]:
    """How the classes part, with any warnings. A target that is not `needed` may be no classes."""
    labelled = prepared.having(every := class_column(prepared.data))
    column = labelled.columns.of(every)
    try:
        classes = checked_classes(prepared.data, column)
    except InputError as error:
        if needed:
            raise
        return None, [_UNUSED_TARGET.format(error)]
    return separate(labelled, column, classes, count, seed), look_alike_classes(column)
