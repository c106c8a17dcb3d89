"""Reads ONNX models. `tileweld.models` compiles them, and `tileweld.onnx.backend` runs them."""
