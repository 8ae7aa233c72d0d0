"""Pretrained speaker networks, run from ONNX files."""
