"""What goes to a worker and comes back. Importing this loads no training library."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct, field

from plumewatch.messages.surrogate import Sample
from plumewatch.models.bundle import Bundle, Tensor
from plumewatch.site.surrogates import StrategyName, Surrogate
from plumewatch_export.surrogate.offline import OfflineSet

BREACHES = 5  # call a round; up to four times as many after rounds that came to nothing

Result = Literal["promoted", "kept", "waiting", "failed"]


class Memory(Struct, frozen=True, kw_only=True):
    """What a version must not forget. Samples are numbered on arrival; tuples are by output."""

    labels: Tensor  # of the offline set, moved to follow any change in the process
    error: float  # on those labels, before any forgetting
    trained_to: tuple[int, ...]  # later samples are new to this version
    valid_from: tuple[int, ...]  # earlier samples show a process that has since changed


class Task(Struct, frozen=True, kw_only=True):
    surrogate: Surrogate
    strategy: StrategyName
    offline: OfflineSet
    deployed: Bundle
    memory: Memory | None = None  # none for a model that was installed or pushed
    first_sample: int = 0  # such a model is judged on the samples after this one


class Verdict(Struct, frozen=True, kw_only=True):
    result: Result
    reason: str
    scores: dict[str, float] = field(default_factory=dict)  # errors in offline deviations
    bundle: Bundle | None = None
    memory: Memory | None = None
    lacking: int = 0  # sound samples, when it is waiting


def breaches_needed(fruitless_rounds: int) -> int:
    return BREACHES << min(fruitless_rounds, 2)


def breaches_carried(verdict: Verdict, fruitless_rounds: int) -> int:
    """A round that was a few samples short is called again as soon as they can have come."""
    return max(breaches_needed(fruitless_rounds) - verdict.lacking, 0) if verdict.lacking else 0


def warm_up() -> None:
    """Lets a worker import the training libraries before the first round is due."""
    import plumewatch_export.retrainer.rounds  # noqa: F401


def run_round(work: tuple[Task, Sequence[tuple[int, bytes]]]) -> Verdict:
    from plumewatch_export.retrainer.rounds import decide

    task, stored = work
    return decide(task, [(n, msgspec.json.decode(sample, type=Sample)) for n, sample in stored])
