"""Writes a PyTorch module as an ONNX file that the service accepts."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from radar_stream.inference import metadata

_OPSET = 18
_MIN_HALVED_VALUES = 256  # smaller tensors are biases and constants, where the precision matters


def export(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    output_names: Sequence[str],
    path: Path,
    *,
    task: str,
    constants: object,
    free_axes: Mapping[str, Mapping[int, str]] | None = None,
    half: bool = True,
) -> None:
    """`module` takes `inputs` in their order. With `half`, weights are stored as float16.

    `free_axes` names the axes of inputs whose length varies. The arithmetic is always float32.
    """
    axes = free_axes or {}
    lengths = {name: torch.export.Dim(name) for free in axes.values() for name in free.values()}
    shapes = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    for name, free in axes.items():
        shapes[inputs[name]] = {axis: lengths[length] for axis, length in free.items()}
    # The exporter reports on its own internals, which no user can act on.
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.cpu().eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(output_names),
            dynamic_shapes=shapes.dynamic_shapes(module, tuple(inputs.values())) if axes else None,  # type: ignore[no-untyped-call]
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _strip_notes(model.graph)
    if half:
        _halve_weights(model.graph)
    helper.set_model_props(model, metadata(task, constants))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(model.SerializeToString())
    partial.replace(path)


def _strip_notes(graph: onnx.GraphProto) -> None:
    """The exporter's notes hold stack traces, with the paths of the machine that it ran on."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
        part.doc_string = ""
    del graph.value_info[:]


def _halve_weights(graph: onnx.GraphProto) -> None:
    """ONNX Runtime folds the casts back to float32 when it loads the file."""
    for weight in graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if values.dtype != np.float32 or values.size < _MIN_HALVED_VALUES:
            continue
        if np.abs(values).max() < np.finfo(np.float16).max:
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast = helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
