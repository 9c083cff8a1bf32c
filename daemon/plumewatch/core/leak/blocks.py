"""What can be said of a block of frames without knowing the background.

It is worked out for every block of a batch at once, so that little is left to do in sequence.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # always of float32

BLOCK = 8  # frames
_QUANTILES = np.array([0, 0.15, 0.5, 0.86], np.float32)[:, None, None]


class Blocks(NamedTuple):
    """Each field ends in [block, detector], with one column where detectors do not differ."""

    ppm: Array  # by frame first
    headings: Array  # by east and north, then frame
    heard: Array  # 1 if there is any reading, else 0
    ranks: NDArray[np.intp]  # of the lowest, a low, the middle and a high reading, once sorted
    rough: Array  # ppm; the scatter about a straight line. NaN with no three readings in a row
    repeats: Array  # the share of readings equal to the one before
    least_move: Array  # ppm; infinite if there is none
    flickers: NDArray[np.bool_]  # it both repeats and moves, as a coarse detector does
    wind: Array  # the mean heading, by east and north first
    firm: Array  # 0 to 1: the wind had a direction
    steady: Array  # 0 to 1: and kept it
    zero_below: Array
    full_scale: Array
    max_background: Array

    @classmethod
    def of(cls, ppm: Array, headings: Array, limits: Array) -> "Blocks":
        """From [frame, block, detector], [frame, block, 2] and [3, block, detector]."""
        present = _count(ppm == ppm)
        moves = ppm[1:] - ppm[:-1]
        bends = np.abs(moves[1:] - moves[:-1])
        bent, repeats, moved = _count(bends == bends), _count(moves == 0), np.abs(moves) > 0
        squares = np.concatenate([headings, headings * headings], axis=-1).mean(axis=0)
        wind, firm = squares.T[:2, :, None], squares.T[2:, :, None].sum(axis=0)
        return cls(
            ppm=ppm,
            headings=headings.transpose(2, 0, 1)[..., None],
            heard=np.minimum(present, 1),
            ranks=(_QUANTILES * (present - 1) + 0.5).astype(np.intp),
            rough=np.fmax(bends, 0).sum(axis=0) / np.where(bent > 0, 2 * bent, np.nan),
            repeats=repeats / (BLOCK - 1),
            least_move=np.where(moved, np.abs(moves), np.inf).min(axis=0),
            flickers=(repeats >= 2) & (_count(moved) >= 2),
            wind=wind,
            firm=firm,
            steady=(wind * wind).sum(axis=0),
            zero_below=limits[0],
            full_scale=limits[1],
            max_background=limits[2],
        )

    def part(self, blocks: slice) -> "Blocks":
        return Blocks._make([field[..., blocks, :] for field in self])

    def quantiles(self, values: Array) -> Array:
        """The lowest, a low, the middle and a high one of `values`, which stand in for `ppm`."""
        size = self.heard.size
        places = self.ranks * size + np.arange(size).reshape(self.heard.shape)
        return np.asarray(np.sort(values, axis=0).take(places))


def _count(flags: NDArray[np.bool_]) -> Array:
    return np.asarray(flags.sum(axis=0, dtype=np.float32))
