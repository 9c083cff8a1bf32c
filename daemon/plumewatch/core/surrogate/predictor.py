"""A surrogate's graph, checked against the site file and fed in the site file's order."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plumewatch.errors import UserError
from plumewatch.models.model import Model
from plumewatch.models.surrogate_spec import GRAPH_INPUT, SurrogateSpec, Variable
from plumewatch.site.surrogates import Surrogate

Array = NDArray[np.float64]
_PROBES = 256


class Predictor:
    def __init__(self, surrogate: Surrogate, model: Model) -> None:
        spec = model.manifest.spec
        if not isinstance(spec, SurrogateSpec):
            raise UserError(f"surrogate {surrogate.name!r}: its model is a leak model")
        self.version = model.manifest.version
        self.scores = model.manifest.scores
        self.inputs = _in_order(surrogate, "inputs", surrogate.inputs, spec.inputs)
        self.outputs = _in_order(surrogate, "outputs", surrogate.output_tags, spec.outputs)
        self._model = model
        self._feed = np.array([self.inputs.index(variable) for variable in spec.inputs])
        self._take = np.array([spec.outputs.index(variable) for variable in self.outputs])
        self._in_site_order = (self.inputs, self.outputs) == (spec.inputs, spec.outputs)
        low, high = np.array([(each.low, each.high) for each in self.inputs]).T
        spread = np.arange(_PROBES)[:, None] * np.sqrt(np.arange(len(low)) + 2.5) % 1
        self.prove(np.vstack([low, high, low + spread * (high - low)]))

    def __call__(self, rows: ArrayLike) -> Array:
        inputs = np.asarray(rows, np.float32)
        if self._in_site_order:
            return self._model.run({GRAPH_INPUT: inputs})[0].astype(float)
        return self._model.run({GRAPH_INPUT: inputs[:, self._feed]})[0][:, self._take].astype(float)

    def prove(self, rows: Array) -> None:
        """Known pairs show that a graph is intact, not that it works on other inputs."""
        try:
            outputs = self(rows)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise UserError(f"the model does not run on the site's inputs ({error})") from error
        if outputs.shape != (len(rows), len(self.outputs)) or not np.isfinite(outputs).all():
            raise UserError("the model does not give a finite value for every output")


def _in_order(
    surrogate: Surrogate, kind: str, tags: tuple[str, ...], variables: tuple[Variable, ...]
) -> tuple[Variable, ...]:
    by_tag = {variable.tag: variable for variable in variables}
    if sorted(tags) != sorted(variable.tag for variable in variables):
        raise UserError(
            f"surrogate {surrogate.name!r}: the site file has the {kind} {', '.join(tags)}, but "
            f"the model has {', '.join(by_tag)}. Correct `{kind}`, or train again with "
            "`plumewatch-export surrogate SITE DATA.csv`."
        )
    return tuple(by_tag[tag] for tag in tags)
