"""Quality and status columns, and over-range cells."""

import math

import numpy as np
import pytest
from msgspec import Struct

from plumewatch.errors import UserError
from plumewatch.readings import OVER_RANGE
from plumewatch.site.tables import Tables
from plumewatch.tables.records import read_records
from plumewatch.tables.series import Recording, read_columns, read_series

T = 1_712_158_200


class Reader:
    def __init__(self, path):
        self.path = path

    def __call__(self, header, *rows, tags=("GD1",), **settings):
        """Each tag's values. The rows are given a time."""
        timed = [f"{T + n},{row}" for n, row in enumerate(rows)]
        self.path.write_text("\n".join([f"time,{header}", *timed]))
        recording = Recording(self.path, tags, Tables(**settings))
        readings = [reading for batch in recording for reading in batch]
        self.notes = " ".join(recording.notes)
        return [[value for name, value, _ in readings if name == tag] for tag in tags]


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path / "table.csv")


BOTH = ("GD1", "GD2")


@pytest.mark.parametrize("title", ["Quality", "QUALITY", "Quality Code", "OPC_Quality", "Status"])
def test_one_flag_column_covers_the_row(read, title):
    rows = "1,2,Good", "3,4,Bad", "5,6,"
    assert read(f"GD1,GD2,{title}", *rows, tags=BOTH) == [[1, 5], [2, 6]]
    assert "'quality Bad' (2)" in read.notes


@pytest.mark.parametrize(
    "form", ["{} Quality", "{}.Quality", "{}_quality", "{} (Quality)", "Quality {}", "{} Status"]
)
def test_a_tags_own_column_covers_only_that_tag(read, form):
    header = f"{form.format('GD2')},GD1,GD2,{form.format('gd1')},{form.format('GD10')}"
    assert read(header, "Good,1,2,Bad,Bad", "Fault,3,4,Good,Bad", tags=BOTH) == [[3], [2]]


def test_a_flag_column_is_paired_with_a_value_column_of_the_same_stem(read):
    assert read("GD1.Value,GD1.Quality", "1,192", "2,24", tags=["GD1.Value"]) == [[1]]


def test_repeated_flag_columns_each_follow_their_value(read):
    header, rows = "GD1,Quality,GD2,Quality", ("1,Bad,2,Good", "3,Good,4,Bad")
    assert read(header, *rows, tags=BOTH) == [[3], [2]]
    assert read(header, *rows, tags=["GD2"]) == [[2]]
    with pytest.raises(UserError, match="not clear which values each 'Quality' column is for"):
        read("Quality,GD1,Quality,GD2", "Bad,1,Good,2", tags=BOTH)


def test_a_tag_called_quality_is_a_reading(read):
    assert read("GD1,Quality", "1,24", tags=["GD1", "Quality"]) == [[1], [24]]


@pytest.mark.parametrize(("header", "start"), [("GD1,Status", ""), ("tag,value,Status", "GD1,")])
def test_a_status_hides_a_reading_only_if_it_says_that_it_is_bad(read, header, start):
    states = [
        "Alarm",
        "High",
        "Normal",
        "High High Alarm",
        "No Fault",
        "Low",
        "Alarm+Fault",
        "0",
        "2",
    ]
    rows = [f"{start}40,{state}" for state in states]
    rows += [f"{start}99,{state}" for state in ("Bad", "False", "Sensor Fault", "2156658688")]
    assert read(header, *rows) == [[40] * len(states)]
    assert (
        "4 readings with the status '0', '2', 'Alarm+Fault', 'Low' were read as good" in read.notes
    )


def test_a_status_for_many_tags_does_not_hide_them_all_for_one_fault(read):
    rows = "0,40,Fault", "0,100,Over Range"
    assert read("GD1,GD2,Status", *rows, tags=BOTH) == [[0, 0], [40, 100]]
    assert "'Fault', 'Over Range' were read as good" in read.notes


def test_of_a_quality_and_a_status_the_worse_applies(read):
    rows = "GD1,1,Good,Alarm", "GD1,2,Good,Fault", "GD1,3,Bad,Over Range", "GD1,4,Good,Over Range"
    assert read("tag,value,Quality,Status", *rows) == [[1, OVER_RANGE]]


def test_zero_beside_good_flags_is_bad_and_a_note_says_so(read):
    assert read("GD1,Quality", "1,192", "2,0") == [[1]]
    assert "the quality '0' was taken as bad" in read.notes


def test_a_table_with_no_flag_known_to_be_good_names_the_setting(read):
    table = "GD1,Quality", "1,0", "2,2156658688"
    with pytest.raises(UserError, match=r"some have '0'.*`good_quality`"):
        read(*table)
    assert read(*table, good_quality=(0,)) == [[1]]


def test_over_range_is_a_reading_and_infinity_is_not(read):
    cells = "1", ">100", "inf", "3.4e38", "-3.4E+38", "1e999", "Over Range"
    assert read("GD1", *cells) == [[1, OVER_RANGE, OVER_RANGE]]
    assert "2 cells were read as over-range" in read.notes
    assert "4 cells were read as missing" in read.notes
    assert read("GD1", *cells, missing=(">100",)) == [[1, OVER_RANGE]]


def test_an_over_range_flag_for_the_row_leaves_blank_cells_blank(read):
    assert read("GD1,GD2,Quality", "100,,O/R", tags=BOTH) == [[OVER_RANGE], []]


@pytest.mark.parametrize(("header", "start"), [("GD1,Quality", ""), ("tag,value,Quality", "GD1,")])
def test_over_range_is_missing_in_training_data(read, header, start, caplog):
    read(header, *(start + row for row in ("1,Good", ">100,Good", "100,Over Range")))
    expected = [[1], [math.nan], [math.nan]]
    np.testing.assert_array_equal(read_series(read.path, ["GD1"], Tables()).values, expected)
    np.testing.assert_array_equal(read_columns(read.path, ["GD1"], Tables()), expected)
    assert "2 cells were read as missing" in caplog.text


def test_over_range_is_missing_in_records(read):
    class Row(Struct):
        name: str
        rate: float | None = None

    read.path.write_text("name,rate\na,>100\n")
    assert read_records(read.path, Row, Tables()) == [Row("a")]
