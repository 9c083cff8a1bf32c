"""The offline side: simulation, training, ONNX export and the upstream retrainer."""

import plumewatch  # noqa: F401  (turns onnxruntime's telemetry off before anything imports it)
