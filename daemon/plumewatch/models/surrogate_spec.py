"""What a surrogate bundle's manifest says of its graph.

The graph maps `inputs` (rows x inputs) to `outputs` (rows x outputs), as float32 in plant units.
"""

from typing import Annotated

from msgspec import Meta, Struct

GRAPH_INPUT = "inputs"
GRAPH_OUTPUT = "outputs"


class Variable(Struct, frozen=True, kw_only=True):
    """An input or an output, as the training data showed it."""

    tag: str
    low: float
    high: float
    mean: float
    scale: Annotated[float, Meta(gt=0)]  # the standard deviation, unless it never varied
    # For an output, the slope of its error's logarithm against its value in deviations.
    error_growth: Annotated[float, Meta(ge=-1, le=1)] = 0.0


class SurrogateSpec(Struct, frozen=True, kw_only=True, tag_field="kind", tag="surrogate"):
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    period_s: float
    origin: str  # names the offline training; retrained versions keep it
