"""Writes a small image classifier with random weights as an ONNX file: python make_model.py classifier.onnx"""

import sys

import numpy as np
import onnx
import onnx.parser

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
classifier (float[batch, 3, 32, 32] image) => (float[batch, 10] scores) {
  [stem] a = Conv <pads = [1, 1, 1, 1]> (image, stem_filter)
  [norm] b = BatchNormalization (a, scale, shift, mean, variance)
  [stem_relu] c = Relu (b)
  [pool] d = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
  [block] e = Conv <pads = [1, 1, 1, 1]> (d, block_filter, block_bias)
  [skip] f = Add (e, d)
  [block_relu] g = Relu (f)
  [average] h = GlobalAveragePool (g)
  [flatten] i = Flatten (h)
  [head] j = Gemm <transB = 1> (i, head_matrix, head_bias)
  [softmax] scores = Softmax (j)
}
"""
SHAPES = {
    "stem_filter": (32, 3, 3, 3),
    "block_filter": (32, 32, 3, 3),
    "head_matrix": (10, 32),
    "head_bias": (10,),
} | dict.fromkeys(["scale", "shift", "mean", "variance", "block_bias"], (32,))


def main(path: str) -> None:
    model = onnx.parser.parse_model(MODEL)
    random = np.random.default_rng(0)
    for name, shape in SHAPES.items():
        value = random.standard_normal(shape, np.float32) / 4 + (name in ("scale", "variance"))
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    onnx.save(model, path)


if __name__ == "__main__":
    main(sys.argv[1])
