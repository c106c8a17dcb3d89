"""The forms in which a whole model may be given."""

import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import CompileError
from ._graph.graph import Graph


@dataclass(frozen=True)
class ImportedModel:
    graph: Graph
    # How messages are to name the model.
    label: str
    # Its own file, and those of its external data.
    files: Collection[Path]

    def protect_from(self, outputs: Collection[Path]) -> None:
        """The compiler sees only copies of the files, so it cannot refuse to replace them."""
        for output in outputs:
            if output.exists() and any(map(output.samefile, self.files)):
                raise ValueError(f"cannot write '{output}': it is also an input")


def import_source(model: Any, name: str, fixed: Mapping[str, int | str]) -> ImportedModel:
    """Only the front end that is needed is imported."""
    is_path = isinstance(model, str | os.PathLike)
    exports = sys.modules.get("torch.export")
    if (is_path and Path(model).suffix == ".pt2") or (exports and isinstance(model, exports.ExportedProgram)):
        from .torch._export import import_program

        if fixed:
            raise ValueError("a torch.export program has the shapes that it was exported with; none can be fixed")
        label, files = (os.fspath(model), [Path(model)]) if is_path else ("<model>", [])
        return ImportedModel(import_program(model, name, label), label, files)

    try:
        import onnx
    except ImportError:
        raise CompileError("reading an ONNX model needs the package onnx; install tileweld[onnx]") from None
    from .onnx._file import ModelFile
    from .onnx._importer import import_model

    if not is_path and not isinstance(model, onnx.ModelProto):
        raise TypeError(f"a model is a path, an onnx.ModelProto or a torch.export.ExportedProgram, not {type(model)}")
    file = ModelFile(model)
    return ImportedModel(import_model(file, name, fixed=fixed), file.label, file.files)
