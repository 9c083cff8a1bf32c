"""A bundle's graph, loaded into onnxruntime and proved against its known pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from plumewatch.models.bundle import Bundle, BundleError, Check


class Model:
    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        if not bundle.checks:
            raise BundleError("it has no known input/output pairs")
        try:
            self._session = onnxruntime.InferenceSession(
                bundle.graph, _frugal_options(), providers=["CPUExecutionProvider"]
            )
            self.output_names: list[str] = [output.name for output in self._session.get_outputs()]
            faithful = all(self._reproduces(check) for check in bundle.checks)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise BundleError(f"its graph does not run ({error})") from error
        if not faithful:
            raise BundleError("its graph does not give the known outputs for the known inputs")

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        """The outputs, in the order of `output_names`."""
        outputs: list[NDArray[Any]] = self._session.run(self.output_names, inputs)
        return outputs

    def _reproduces(self, check: Check) -> bool:
        outputs = self.run({name: tensor.array() for name, tensor in check.inputs.items()})
        return all(
            output.shape == check.outputs[name].shape
            and np.isfinite(output).all()
            and np.allclose(output, check.outputs[name].array(), rtol=1e-3, atol=1e-3)
            for name, output in zip(self.output_names, outputs, strict=True)
        )


def _frugal_options() -> onnxruntime.SessionOptions:
    """No thread pool to spin while idle, and no arena to keep memory after a swap."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4  # failures arrive as exceptions
    return options
