"""Rows for the device that was asked for. The GPU's back end is imported only when one is."""

from typing import Any

from covey.base.validation import as_blocks, as_weights
from covey.engine.blocks.local import UNWEIGHTED, Blocks
from covey.runtime.devices import check_device, is_tensor
from covey.runtime.limits import LARGEST_VALUE


def as_blocks_on(
    device: Any,
    given: Any,
    name: str = "X",
    *,
    unit: bool = False,
    weights: Any = None,
    keep: bool = False,
    late: bool = False,
) -> Blocks:
    """`as_blocks`, on the back end of `device`. A tensor on a card stays there."""
    card = check_device(device)
    if str(device) == "cpu":
        return as_blocks(given, name, unit=unit, weights=weights, keep=keep, late=late)
    from covey.engine.blocks import gpu

    source = gpu.tensor_source(given, card, keep) if is_tensor(given) else None
    if source is not None and (sizes := gpu.tensor_extent(source)).largest <= LARGEST_VALUE:
        checked = UNWEIGHTED if weights is None else as_weights(weights, len(source))
        return gpu.from_tensor(source, sizes, unit, checked)
    # A tensor with a value that cannot be used also comes here, where the error is worded.
    data = as_blocks(given, name, unit=unit, weights=weights, keep=keep).local()
    return gpu.from_host(data, card) if type(data) is Blocks else data
