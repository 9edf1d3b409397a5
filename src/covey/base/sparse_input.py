"""SciPy's sparse matrices as input that stays sparse."""

import math
from functools import partial
from typing import Any

import numpy as np

from covey.base.conversion import as_numbers, is_sparse
from covey.base.device_input import as_blocks_on
from covey.base.validation import as_weights, check_shape, unusable_value
from covey.engine.blocks.local import UNWEIGHTED, Blocks
from covey.engine.linalg.extent import Extent, extent
from covey.runtime.errors import InputError
from covey.runtime.limits import LARGEST_VALUE, MOST_SPARSE_VALUES

# With fewer cells than this, or with more than this share of them stored, dense rows are as quick.
LEAST_CELLS = 2**22
MOST_DENSITY = 1 / 16


def stays_sparse(given: Any) -> bool:
    """Whether this is a sparse matrix that distances are best measured on as it is."""
    if not is_sparse(given) or given.ndim != 2:
        return False
    cells = math.prod(given.shape)
    return cells > MOST_SPARSE_VALUES or (cells > LEAST_CELLS and given.nnz < MOST_DENSITY * cells)


def as_measured_rows(
    device: Any, given: Any, name: str = "X", late: bool = False, **how: Any
) -> Blocks:
    """Rows to measure distances on: sparse if that pays, or else on the back end of `device`."""
    if stays_sparse(given) and str(device) == "cpu":
        return as_sparse_blocks(given, name, **how)
    return as_blocks_on(device, given, name, late=late, **how)


def as_sparse_blocks(
    given: Any,
    name: str = "X",
    *,
    unit: bool = False,
    weights: Any = None,
    keep: bool = False,
    gaps: bool = False,
) -> Blocks:
    """As `as_blocks`. The matrix that was given is never changed."""
    from scipy.sparse import csr_matrix

    from covey.engine.blocks.sparse import SparseBlock, SparseBlocks

    count = check_shape(given.shape, name)[0]
    rows = given.tocsr()
    values = np.require(as_numbers(rows.data, name), np.float64, "C")
    try:
        (matrix := csr_matrix((values, rows.indices, rows.indptr), rows.shape)).check_format()
    except ValueError as error:
        raise InputError(f"{name} is not a valid sparse matrix: {error}.") from error
    if keep or not matrix.has_canonical_format:
        (matrix := matrix.copy()).sum_duplicates()
    values = np.where(np.isnan(matrix.data), 0, matrix.data) if gaps else matrix.data.view()
    sizes = extent(values if values.size else np.zeros(1))
    if sizes.largest > LARGEST_VALUE:
        at = int(np.argmin(abs(values) <= LARGEST_VALUE))
        row = int(matrix.indptr.searchsorted(at, "right")) - 1
        raise unusable_value(f"{name}, row {row}, column {matrix.indices[at]}", values[at])
    checked = UNWEIGHTED if weights is None else as_weights(weights, count)
    return SparseBlocks(SparseBlock(0, matrix, unit, checked), partial(Extent, *sizes))


def sparse_like(matrix: Any, given: Any) -> Any:
    """A result as a sparse array or matrix as `given` is, and by columns if that is."""
    from scipy import sparse

    rows = (sparse.csr_array if isinstance(given, sparse.sparray) else sparse.csr_matrix)(matrix)
    return rows.tocsc() if given.format == "csc" else rows
