"""The offline set, kept beside the bundle so that retraining does not forget it."""

from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from plumewatch.core.surrogate.predictor import Array
from plumewatch.errors import UserError
from plumewatch.models.bundle import Tensor
from plumewatch.models.surrogate_spec import Variable

FORMAT = 1
MOST_ROWS = 1500


class OfflineSet(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    origin: str  # the same as in the bundle
    penalty: float  # the regularisation that validation chose
    x: Tensor  # in standard deviations, as the bundle's manifest gives them
    y: Tensor
    fit: Tensor  # what the first network gave for `x`

    @staticmethod
    def beside(bundle: Path) -> Path:
        return bundle.with_name(bundle.name + ".offline")

    def write(self, bundle: Path) -> None:
        path = self.beside(bundle)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(path.name + ".draft")
        draft.write_bytes(msgspec.msgpack.encode(self))
        draft.replace(path)

    @classmethod
    def read(cls, bundle: Path, origin: str) -> Self:
        path = cls.beside(bundle)
        fix = "`plumewatch-export surrogate SITE DATA.csv` writes it beside the bundle"
        try:
            offline = msgspec.msgpack.decode(path.read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError) as error:
            raise UserError(f"cannot read the offline set {path} ({error}); {fix}") from error
        if (offline.format, offline.origin) != (FORMAT, origin):
            raise UserError(f"the offline set {path} belongs to another model; {fix}")
        return offline


def thinned(count: int, most: int) -> NDArray[np.int_]:
    """At most `most` of `count` positions, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def standardised(values: Array, variables: tuple[Variable, ...]) -> Array:
    scaled: Array = (values - [each.mean for each in variables]) / [v.scale for v in variables]
    return scaled


def in_units(values: Array, variables: tuple[Variable, ...]) -> Array:
    unscaled: Array = values * [each.scale for each in variables] + [v.mean for v in variables]
    return unscaled
