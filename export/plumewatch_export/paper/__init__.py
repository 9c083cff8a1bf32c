"""The published method of Selvaggio and Vianna (2025), and its experiment beside our network."""

import plumewatch_export.leak  # noqa: F401  (sets TensorFlow up, before any module here imports it)
