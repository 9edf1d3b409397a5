"""Running a model with transformers and PyTorch. Importing this module takes seconds.

Two things make it faster than the usual script. Weights are bfloat16 where the hardware multiplies
those itself, which moves a vector by about 1% of its length. And a batch holds texts with the same
number of tokens, so that nothing is padded, and a vector does not depend on its companions.
"""

import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from covey.pretrained.hub import ModelFiles, first_line
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

# A text counts up to the model's own limit, and never beyond this.
MOST_TOKENS = 512
# A picture that is longer than this many times its breadth is cut to its middle before resizing.
MOST_ASPECT = 4
_CHARACTERS_PER_TOKEN = 16
# A processor core is at its full speed with about a thousand tokens in a batch.
_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1024, 2**14
_BATCH_PICTURES, _GPU_BATCH_PICTURES = 4, 16
_LOCAL_AND_NO_CODE: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}

# By the names of sentence-transformers, whose older files spell them as the comments do.
_POOLINGS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "mean": lambda tokens: tokens.mean(dim=1),  # pooling_mode_mean_tokens
    "cls": lambda tokens: tokens[:, 0],  # pooling_mode_cls_token
    "max": lambda tokens: tokens.amax(dim=1),  # pooling_mode_max_tokens
    "lasttoken": lambda tokens: tokens[:, -1],  # pooling_mode_lasttoken
}


class _Network:
    purpose: str

    def __init__(self, files: ModelFiles, device: str) -> None:
        self.files, self.device = files, device
        self.on_gpu = device != "cpu"
        with self._errors(), _quietly():
            if "quantization_config" in self._settings("config.json"):
                raise ValueError("its weights are quantised")  # Those can bring their own kernels.
            self.model, report = transformers.AutoModel.from_pretrained(
                files.folder,
                use_safetensors=True,
                dtype=torch.bfloat16 if _has_bfloat16(device) else torch.float32,
                # The fastest on short inputs. A config.json could otherwise name code to fetch.
                attn_implementation="eager",
                output_loading_info=True,
                **_LOCAL_AND_NO_CODE,
            )
            # transformers fills missing weights with random numbers. Only a pooler can be spared.
            self.has_pooler = not report["missing_keys"]
            if any("pooler" not in key for key in report["missing_keys"]):
                raise ValueError("its weights do not fit the network that it names")
            self.model.to(device)
            self._load_preprocessor()

    def _load_preprocessor(self) -> None:
        raise NotImplementedError

    def _settings(self, file: str) -> Any:
        path = self.files.folder / file
        return json.loads(path.read_bytes()) if path.is_file() else {}

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # A stranger's model can fail in any way.
            raise InputError(
                f"{self.files.name} cannot be used for {self.purpose} ({first_line(error)}). Give"
                f" {argument('model')} another."
            ) from error


class TextNetwork(_Network):
    """Pools a text's tokens as the model's sentence-transformers settings say, or else by mean."""

    purpose = "text"

    def _load_preprocessor(self) -> None:
        if self.model.main_input_name != "input_ids":
            raise ValueError("it is not a model of text")
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            self.files.folder, **_LOCAL_AND_NO_CODE
        )
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise ValueError("it has no vocabulary")
        own_limit = self._settings("sentence_bert_config.json").get("max_seq_length")
        self.most_tokens = min(
            own_limit or self.tokenizer.model_max_length,
            getattr(self.model.config, "max_position_embeddings", MOST_TOKENS),
            MOST_TOKENS,
        )
        prompts = self._settings("config_sentence_transformers.json")
        self.prompt = prompts.get("prompts", {}).get(prompts.get("default_prompt_name"), "")
        self.pool = _POOLINGS["mean"]
        for module in self._settings("modules.json"):
            kind = module["type"].rpartition(".")[2]
            if kind == "Pooling":
                self.pool = _pooling(self._settings(f"{module['path']}/config.json"))
            elif kind not in ("Transformer", "Normalize"):
                raise ValueError(f"it ends in a {kind} layer")

    def batches(self, texts: Sequence[str]) -> list[tuple[list[int], np.ndarray]]:
        """The places of texts with equal numbers of tokens, and those tokens."""
        cut = [self.prompt + text[: _CHARACTERS_PER_TOKEN * self.most_tokens] for text in texts]
        with self._errors():
            tokens = self.tokenizer(cut, truncation=True, max_length=self.most_tokens)["input_ids"]
        by_length = defaultdict(list)
        for place, own in enumerate(tokens):
            by_length[len(own)].append(place)
        batches = []
        for length, places in sorted(by_length.items(), reverse=True):
            size = (_GPU_BATCH_TOKENS if self.on_gpu else _BATCH_TOKENS) // max(1, length)
            for start in range(0, len(places), size):
                some = places[start : start + size]
                batches.append((some, np.array([tokens[place] for place in some], np.int64)))
        return batches

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        with self._errors(), torch.inference_mode():
            output = self.model(input_ids=torch.from_numpy(tokens).to(self.device))
            return _unit_vectors(self.pool(output.last_hidden_state.float()))


class PictureNetwork(_Network):
    """Gives the model's own pooled output, or else its class token."""

    purpose = "pictures"

    def _load_preprocessor(self) -> None:
        if not self._settings("preprocessor_config.json"):
            raise ValueError("it is not a model of pictures")
        self.processor: Any = transformers.AutoImageProcessor.from_pretrained(
            self.files.folder, backend="pil", **_LOCAL_AND_NO_CODE
        )
        #: A picture need not be decoded with more pixels than this along its shorter side.
        self.side = 2 * max(self.pixels(Image.new("RGB", (32, 32))).shape)
        self.batch_size = _GPU_BATCH_PICTURES if self.on_gpu else _BATCH_PICTURES

    def pixels(self, picture: Image.Image) -> np.ndarray:
        """A picture resized, cropped and normalised as the model expects."""
        width, height = (min(side, MOST_ASPECT * min(picture.size)) for side in picture.size)
        if (width, height) != picture.size:
            left, top = (picture.width - width) // 2, (picture.height - height) // 2
            picture = picture.crop((left, top, left + width, top + height))
        with self._errors():
            return self.processor(picture.convert("RGB"), return_tensors="np")["pixel_values"][0]

    def __call__(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        # Models of both text and pictures, such as CLIP, have a method for each.
        run = getattr(self.model, "get_image_features", self.model)
        with self._errors(), torch.inference_mode():
            batch = torch.from_numpy(np.stack(pixels)).to(self.device, self.model.dtype)
            output = run(pixel_values=batch)
            pooled = output.get("pooler_output") if self.has_pooler else None
            if pooled is None:
                pooled = output.last_hidden_state[:, 0]
            return _unit_vectors(pooled.flatten(1).float())


@contextlib.contextmanager
def one_thread_per_batch() -> Iterator[None]:
    """Batches side by side keep the cores busier than PyTorch's threads within one batch do."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _pooling(settings: dict[str, Any]) -> Callable[[torch.Tensor], torch.Tensor]:
    older = [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for key, chosen in settings.items()
        if key.startswith("pooling_mode_") and chosen
    ]
    mode = settings.get("pooling_mode") or " and ".join(older) or "mean"
    if str(mode) not in _POOLINGS:
        raise ValueError(f"it pools by {mode}")
    return _POOLINGS[mode]


def _unit_vectors(vectors: torch.Tensor) -> np.ndarray:
    if not vectors.isfinite().all():
        raise ValueError("its output is not finite")
    return torch.nn.functional.normalize(vectors).cpu().numpy()


def _has_bfloat16(device: str) -> bool:
    if device != "cpu":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Hide the bar and the table of weights that transformers prints while it loads."""
    logging: Any = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
