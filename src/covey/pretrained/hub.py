"""Finding a model's files, in a folder or on the Hugging Face hub.

Only settings, vocabularies and safetensors weights are ever fetched: no pickle and no code. A model
that is on this machine already is used as it is, without a request.
"""

import hashlib
import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent

# All three are under the Apache 2.0 licence.
ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PICTURE_MODEL = "facebook/dinov2-small"

_WEIGHTS = ["model.safetensors", "model-*.safetensors"]
_FILES = [*_WEIGHTS, "*.json", "vocab.txt", "merges.txt", "*.model"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "adapter_*"]
# transformers leaves the first of these out of its own downloads. It says how to pool a text.
_SIGNS_OF_A_WHOLE_COPY = "modules.json", "preprocessor_config.json"


@dataclass(frozen=True)
class ModelFiles:
    """A model on this machine.

    Attributes:
        name: Its name on the hub, or its folder's absolute path.
        revision: Its commit on the hub, or the SHA-256 of its folder's files.
    """

    name: str
    revision: str
    folder: Path


def find_model(
    name: str | os.PathLike[str],
    revision: str | None = None,
    *,
    fetch: bool = True,
    progress: Progress = silent,
) -> ModelFiles:
    """The model in the folder `name`, or else the hub's, which is downloaded if `fetch` allows."""
    if not all(map(importlib.util.find_spec, ("huggingface_hub", "transformers", "torch"))):
        raise InputError(
            "Pretrained models need PyTorch and transformers. Install them with"
            ' pip install "path/to/covey[embed]".'
        )
    name = os.fspath(name)
    if os.path.isdir(name):
        folder = Path(name).absolute()
        found = ModelFiles(str(folder), _digest(folder), folder)
        if revision not in (None, found.revision):
            raise InputError(
                f"The model in {name} has changed since it was used. Put it back, or fit again."
            )
    elif os.path.isabs(name) or name.startswith(".") or os.path.exists(name):
        raise InputError(
            f"{name} is not a folder. {argument('model')} takes a model's folder, or its name on"
            " the Hugging Face hub."
        )
    else:
        folder = _snapshot(name, revision, fetch, progress)
        found = ModelFiles(name, folder.name, folder)
    if not (_has_weights(folder) and (folder / "config.json").is_file()):
        raise InputError(
            f"{name} lacks config.json or model.safetensors. Covey never loads a pickle, so choose"
            " a model for transformers with safetensors weights."
        )
    return found


def _snapshot(name: str, revision: str | None, fetch: bool, progress: Progress) -> Path:
    from huggingface_hub import errors, snapshot_download, utils

    def folder(local: bool) -> Path:
        with utils.disable_progress_bars():
            return Path(
                snapshot_download(
                    name,
                    revision=revision,
                    allow_patterns=_FILES,
                    ignore_patterns=_OTHER_RUNTIMES,
                    local_files_only=local,
                )
            )

    try:
        copy = folder(local=True)
        whole = any((copy / file).is_file() for file in _SIGNS_OF_A_WHOLE_COPY)
        if _has_weights(copy) and (whole or revision or not fetch):
            return copy
    except errors.HFValidationError as error:
        raise InputError(
            f'"{name}" is neither a folder nor a name such as {ENGLISH_MODEL}. Correct'
            f" {argument('model')}."
        ) from error
    except OSError:
        pass  # There is no copy, or only a part of one.
    if not fetch:
        raise InputError(
            f"The model {name} is not on this machine. Add {argument('embed', True)} to fetch it."
        )
    progress(f"Fetching {name}", 0, None)
    try:
        return folder(local=False)
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise InputError(
            f"The Hugging Face hub has no model {name}{f' at {revision}' if revision else ''} that"
            " you may read. Check the name, or log in with `hf auth login`."
        ) from error
    except Exception as error:  # The hub, its HTTP client and its Rust downloader share no base.
        raise InputError(
            f"The model {name} could not be fetched from huggingface.co ({first_line(error)})."
            f" Check the name and the connection, or give {argument('model')} a folder with a copy."
        ) from error


def first_line(error: BaseException) -> str:
    """The gist of a library's error, which may run to many lines."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")


def _has_weights(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _WEIGHTS)


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    patterns = [*_FILES, "*/config.json"]
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        try:
            with path.open("rb") as file:
                digest.update(os.fsencode(path.relative_to(folder).as_posix()))
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()
