"""`covey predict`: a saved model's answers for new rows."""

import os
from typing import Any

from covey.base.estimator import Estimator
from covey.commands.predict.result import Prediction
from covey.model.model import Model, applied, as_model
from covey.model.saving import load, model_file
from covey.model.scores import scores_of
from covey.prepare.dataset import Work
from covey.reading.options import ReadOptions
from covey.runtime.arguments import with_groups
from covey.runtime.devices import check_device
from covey.runtime.progress import Progress, silent


@with_groups
def run_predict(
    model: Model | Estimator | str | os.PathLike[str],
    source: Any,
    *,
    target: Any = None,
    embed: bool = False,
    device: str = "cpu",
    progress: Progress = silent,
    reading: ReadOptions,
) -> Prediction:
    """Apply a model, or a model's file, to new rows. With `target`, score the answers too.

    `embed` allows the download of the pretrained model that it was fitted with.
    """
    check_device(device)
    paths = (model_file(model),) if isinstance(model, str | os.PathLike) else ()
    whole = as_model(load(model) if isinstance(model, str | os.PathLike) else model)
    progress("Predicting", 0, None)
    found = applied(whole, source, target, reading, Work(progress, device, embed))
    data = found.prepared.data
    scores = scores_of(whole, data, found.answers)
    return Prediction(
        found.prepared, whole, found.answers, found.unusual, scores, inputs=data.paths + paths
    )
