"""The gateway daemon: MQTT readings in, leak alarms and surrogate predictions out."""

import os

# onnxruntime reads this once, on import, and otherwise reports to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
