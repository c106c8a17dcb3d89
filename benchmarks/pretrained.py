"""Three pretrained networks as ONNX files, and inputs for them. They come from the Hugging Face hub."""

import os
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

SEQUENCE = 128


def _export(repository: str, loader: str, inputs: dict[str, Any], axes: dict[int, str], path: Path) -> None:
    import torch
    import transformers

    class FirstOutput(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = getattr(transformers, loader).from_pretrained(repository)

        def forward(self, *values: Any) -> Any:
            return self.model(**dict(zip(inputs, values, strict=True)))[0]

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            FirstOutput().eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            path,
            input_names=list(inputs),
            output_names=["output"],
            dynamic_axes=dict.fromkeys(inputs, axes),
            opset_version=17,
            dynamo=False,
        )


def _fetch_resnet(path: Path) -> None:
    _export("microsoft/resnet-50", "AutoModelForImageClassification", _draw_image(1, 0), {0: "batch_size"}, path)


def _fetch_distilbert(path: Path) -> None:
    axes = {0: "batch_size", 1: "sequence_length"}
    _export("distilbert/distilbert-base-uncased", "AutoModel", _draw_tokens(2, SEQUENCE), axes, path)


def _fetch_minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def _draw_image(batch: int, length: int) -> dict[str, Any]:
    return {"pixel_values": np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)}


def _draw_tokens(batch: int, length: int) -> dict[str, Any]:
    """The last tokens are padding, so that the mask matters."""
    mask = np.broadcast_to(np.arange(length) < length - 3, (batch, length)).astype(np.int64, order="C")
    return {"input_ids": np.random.default_rng(0).integers(1000, 30000, (batch, length)) * mask, "attention_mask": mask}


def _draw_typed_tokens(batch: int, length: int) -> dict[str, Any]:
    return _draw_tokens(batch, length) | {"token_type_ids": np.zeros((batch, length), np.int64)}


@dataclass(frozen=True)
class Network:
    name: str
    fetch: Callable[[Path], None]
    # The inputs for a batch size and a sequence length.
    draw: Callable[[int, int], dict[str, Any]]
    # The symbolic extents, and the sizes that are measured.
    sizes: dict[str, int]

    def locate(self) -> Path:
        """Its file, which is made on first use and kept in the hub's cache folder."""
        folder = Path(os.environ.get("HF_HOME") or Path.home() / ".cache" / "huggingface", "tileweld")
        path = folder / f"{self.name}.onnx"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            self.fetch(partial := folder / f"{self.name}.{os.getpid()}")
            partial.rename(path)
        return path


_TEXT = {"batch_size": 1, "sequence_length": SEQUENCE}
NETWORKS = [
    Network("resnet50", _fetch_resnet, _draw_image, {"batch_size": 1}),
    Network("distilbert-base-uncased", _fetch_distilbert, _draw_tokens, _TEXT),
    Network("all-MiniLM-L6-v2", _fetch_minilm, _draw_typed_tokens, _TEXT),
]
