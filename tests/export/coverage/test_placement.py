import numpy as np
import pytest
from msgspec.structs import replace

from plumewatch.site.tables import Tables
from plumewatch_export.coverage.placement import separating, set_cover
from plumewatch_export.coverage.spots import even_grid, open_spots, positions_in, read_spots
from plumewatch_export.simulation.layout import Layout
from tests.support.layouts import MODULE, area_of


def test_set_cover_finds_the_pair_that_a_greedy_choice_misses():
    seen_by_spot = [[0, 1, 3, 4], [0, 1, 2], [3, 4, 5]]  # and no spot sees the seventh leak
    sees = np.array([[[leak in seen for seen in seen_by_spot]] for leak in range(7)], float)
    assert set_cover(sees).tolist() == [1, 2]


def test_spots_that_tell_sources_apart_are_preferred_to_those_that_see_both():
    sees = np.array([[[1, 1, 0, 1], [1, 0, 1, 1]]], float)
    assert separating(sees, 2).tolist() == [1, 2]


def test_a_lone_source_gets_the_spots_that_see_it_most():
    sees = np.array([[[1, 1, 0]], [[0, 1, 0]], [[0, 0, 1]]], float)
    assert separating(sees, 2).tolist() == [1, 2]


def test_open_spots_stay_on_the_site_and_clear_of_sources():
    layout = Layout.of(area_of(MODULE))
    spots = open_spots(layout, 11)
    assert (spots.min(axis=0).tolist(), spots.max(axis=0).tolist()) == ([0, 0, 3], [36, 12, 3])
    assert np.linalg.norm(spots[:, None] - layout.sources, axis=-1).min() >= 2


@pytest.mark.parametrize("count", [1, 2, 7, 11, 64])
def test_a_grid_has_as_many_distinct_detectors_as_asked(count):
    layout = Layout.of(area_of(MODULE))
    for to_the_edge in False, True:
        assert len(np.unique(even_grid(layout, count, to_the_edge), axis=0)) == count


@pytest.mark.parametrize(
    ("unit", "origin", "scale"),
    [("m", (500, 0, 1600), 1), ("ft", (0, 0, 0), 3), ("lat-lon", (60.1, 5.2, 0), (1e-5, 1e-5, 1))],
)
def test_positions_go_in_and_come_out_in_the_sites_own_coordinates(tmp_path, unit, origin, scale):
    def moved(places):
        return tuple(
            replace(p, position=tuple(np.multiply(p.position, scale) + origin)) for p in places
        )

    area = area_of(MODULE)
    area = replace(
        area, position_unit=unit, detectors=moved(area.detectors), sources=moved(area.sources)
    )
    given = np.array([source.position for source in area.sources])
    np.savetxt(tmp_path / "spots.csv", given, "%.8f", ",", header="x,y,z", comments="")
    spots = read_spots(tmp_path / "spots.csv", area, Tables())
    assert spots == pytest.approx(Layout.of(area).sources, abs=0.01)
    assert positions_in(area, spots) == pytest.approx(given, abs=1e-6)
