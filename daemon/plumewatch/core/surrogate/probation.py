"""Compares a new model, in service, with the one that it replaced."""

import numpy as np

from plumewatch.core.surrogate.predictor import Predictor
from plumewatch.messages.surrogate import Gap, Sample
from plumewatch.models.model import Model
from plumewatch.site.surrogates import Surrogate

FEWEST, LENGTH = 8, 50  # samples before a model can fail, and before it has passed
_WORSE_RATIO = 1.25
_WORSE_TOLERANCES = 0.1  # a smaller difference is not worth a change of model
_STANDARD_ERRORS = 3.0


class Probation:
    def __init__(self, surrogate: Surrogate, former: Model) -> None:
        self._surrogate = surrogate
        self._former = Predictor(surrogate, former)
        self._errors: list[tuple[float, float]] = []  # new, then former, in tolerances

    @property
    def passed(self) -> bool:
        return len(self._errors) >= LENGTH

    @property
    def ahead(self) -> bool:
        """Whether the new model has been the better one so far."""
        return sum(new - former for new, former in self._errors) < 0

    def failure(self, message: Sample | Gap) -> str | None:
        """Why the new model must go, if this message settles that."""
        if isinstance(message, Gap):
            if not message.missing and self._former_outputs(message.inputs):
                return "it gave no finite prediction where the former model does"
            return None
        former = self._former_outputs(message.inputs | message.estimated)
        errors = [
            (abs(message.raw[each.tag] - value) / allowed, abs(former[each.tag] - value) / allowed)
            for each in self._surrogate.outputs
            if former and each.tag not in message.doubts
            if (value := message.measured.get(each.tag)) is not None
            if (allowed := each.allowed_error(value))
        ]
        if errors:
            self._errors.append(tuple(np.mean(errors, axis=0).tolist()))
        return self._verdict() if errors and len(self._errors) >= FEWEST else None

    def _verdict(self) -> str | None:
        new, former = np.median(self._errors, axis=0)
        excess = np.array([new - former for new, former in self._errors])
        certain = excess.mean() > _STANDARD_ERRORS * excess.std(ddof=1) / len(excess) ** 0.5
        if certain and new > max(_WORSE_RATIO * former, former + _WORSE_TOLERANCES):
            return (
                f"over {len(excess)} samples its median error was {new:.2f} tolerances, "
                f"against {former:.2f} for the former model"
            )
        return None

    def _former_outputs(self, inputs: dict[str, float]) -> dict[str, float]:
        """Empty if they are not finite."""
        outputs = self._former([[inputs[tag] for tag in self._surrogate.inputs]])[0]
        finite = np.isfinite(outputs).all()
        return dict(zip(self._surrogate.output_tags, outputs, strict=True)) if finite else {}
