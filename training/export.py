"""Write a trained network as an int8 ONNX file, which reads one text at a time."""

import copy
import hashlib
import json
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from training.network import HEADS, REACH, WIDTH, Layer, Network


def export(network: Network, path: Path) -> None:
    network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
    for layer in network.layers:
        assert isinstance(layer, Layer)
        keys, queries = layer.tables(network.positions)
        layer.fixed_tables = keys.contiguous(), queries.contiguous()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        full = Path(folder, "full.onnx")
        torch.onnx.export(
            network,
            (torch.rand(1, 9, WIDTH),),
            full,
            input_names=["words"],
            output_names=["scores"],
            dynamic_axes={"words": {1: "tokens"}, "scores": {1: "tokens"}},
            opset_version=17,
            dynamo=False,
        )
        model = onnx.load(full)
        weights = {tensor.name for tensor in model.graph.initializer}
        linear = [
            node.name
            for node in model.graph.node
            if node.op_type == "MatMul" and node.input[1] in weights and "/layers" in node.name
        ]
        logging.disable(logging.WARNING)  # it advises a preparation that this graph does not need
        # Without `reduce_range`, sums overflow on processors that have AVX2 and no VNNI.
        quantize_dynamic(
            full,
            path,
            op_types_to_quantize=["MatMul"],
            nodes_to_quantize=linear,
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
        logging.disable(logging.NOTSET)
    onnx.save(_with_half_tables(onnx.load(path)), path)


def write_checksums(folder: Path) -> None:
    """memstream refuses a file that does not match its checksum."""
    names = ("judge.onnx", "tagger.onnx", "tokenizer.json", "words.npy")
    paths = [folder / name for name in names if (folder / name).exists()]
    sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    (folder / "checksums.json").write_text(json.dumps(sums, indent=2) + "\n")


def _with_half_tables(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store the position tables in 16 bits. onnxruntime widens them once, as it loads the file."""
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        tensor = node.attribute[0].t if node.op_type == "Constant" else None
        if tensor is not None and tensor.dims == [1, HEADS, WIDTH // HEADS, 2 * REACH + 1]:
            name = node.output[0]
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.half)))
            node.output[0] = f"{name}/half"
            nodes.append(helper.make_node("Cast", node.output, [name], to=onnx.TensorProto.FLOAT))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.ClearField("value_info")
    return model
