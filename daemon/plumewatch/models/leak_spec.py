"""What a leak bundle's manifest says of its graph."""

from msgspec import Struct

CONTRACT = 1  # of the graph's inputs and outputs; see docs/leak-model.md


class Trained(Struct, frozen=True, kw_only=True):
    """The least and the most that training covered."""

    detectors: tuple[int, int] = (3, 64)
    sources: tuple[int, int] = (1, 40)
    distance_m: tuple[float, float] = (2.0, 200.0)
    period_s: tuple[float, float] = (1.0, 60.0)


class LeakSpec(Struct, frozen=True, kw_only=True, tag_field="kind", tag="leak"):
    """The site-independent GRU."""

    contract: int = CONTRACT
    units: int  # numbers of state for each source
    graph_digest: str = ""  # a stored state is taken up only by the graph that made it
    trained: Trained = Trained()
