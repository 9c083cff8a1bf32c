"""Tables of readings. Blocks are made tiny, so that every test crosses their edges."""

import math
import random
import re
import tomllib
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pytest

from plumewatch.errors import UserError
from plumewatch.site.tables import Tables
from plumewatch.tables import series, sheet
from plumewatch.tables.series import Recording, read_columns, read_series
from tests.benchmarks import fuzz
from tests.support.sheets import DENVER, FORMS, Form

T = 1_712_158_200.0  # 2024-04-03T15:30:00Z
AUTUMN = datetime.fromisoformat("2024-11-03T06:00:00Z").timestamp()  # 2 h before Denver's change
PAGE = Path(__file__).parents[3] / "docs/reference/tables.md"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(sheet, "_BLOCK_CELLS", 20)
    monkeypatch.setattr(series, "_BATCH_CELLS", 10)


def settings_from(text):
    return msgspec.convert(tomllib.loads(text), Tables, dec_hook=lambda _, name: ZoneInfo(name))


class Reader:
    def __init__(self, path):
        self.path = path

    def __call__(self, text=None, settings="", tags=("a",), optional=()):
        if text is not None:
            self.path.write_bytes(text if isinstance(text, bytes) else text.encode())
        recording = Recording(self.path, tags, settings_from(settings), optional)
        readings = [reading for batch in recording for reading in batch]
        self.notes = " ".join(recording.notes)
        return readings

    def values(self, *arguments, **options):
        return [value for _, value, _ in self(*arguments, **options)]


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path / "table.csv")


def column(*cells, delimiter=","):
    rows = [f'{T + 60 * n:.0f}{delimiter}"{cell}"\n' for n, cell in enumerate(cells)]
    return f"time{delimiter}a\n" + "".join(rows)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_readings_across_the_end_of_summer_time(read, name):
    rng, tags = random.Random(0), ["gd1", "Wind speed"]
    choices = [math.nan, 0.0, -0.25, 1.691, 1234.5, 3e-05]
    rows = [(AUTUMN + 600 * n, rng.choices(choices, k=2)) for n in range(60)]
    FORMS[name].write(read.path, tags, rows)
    found = read(None, FORMS[name].settings, tags)
    written = [(tag, v, t) for t, row in rows for tag, v in zip(tags, row, strict=True) if v == v]
    assert sorted(found) == sorted(written)
    assert [stamp for _, _, stamp in found] == [stamp for _, _, stamp in written]
    whole = read_series(read.path, tags, settings_from(FORMS[name].settings))
    np.testing.assert_array_equal(whole.values, [row for _, row in rows])


@pytest.mark.parametrize(
    "time",
    [
        *("2024-04-03T15:30:00Z", "2024-04-03 15:30", "2024-04-03T17:30:00.0000000+02:00"),
        *("2024/04/03 15:30:00", "03.04.2024 15:30", "3 April 2024 3:30 PM", "03-Apr-24 15:30:00"),
        *("Wed, 03 Apr 2024 15:30:00 GMT", "April 3, 2024 9:30 am -06:00", "20240403153000"),
        *("20240403T153000Z", "1712158200", "1712158200000", "1712158200000000000"),
        "2024-04-03 15:30:00 UTC",
    ],
)
def test_usual_spellings_of_a_time(read, time):
    assert read(f'time,a\n"{time}",1\n') == [("a", 1, T)]


@pytest.mark.parametrize(
    ("first", "later"), [("03/04/2024", "13/04/2024"), ("04/03/2024", "04/13/2024")]
)
def test_a_later_day_settles_the_order_of_dates(read, first, later):
    text = "time,a\n" + f"{first} 15:30,1\n" * 30 + f"{later} 15:30,2\n"
    assert read(text)[0] == ("a", 1, T)


@pytest.mark.parametrize(
    ("text", "words", "setting", "reading"),
    [
        ("time,a\n03/04/2024 15:30,1", "more than one order", 'date_order = "dmy"', 1),
        (column("1,234"), "decimals or thousands", 'decimal = ","', 1.234),
        (column("1.234", delimiter=";"), "decimals or thousands", 'decimal = ","', 1234),
        ("time,a\n45385.6458333,1", "spreadsheet's days", 'time_numbers = "excel"', 1),
    ],
)
def test_what_is_ambiguous_names_its_line_and_the_setting_that_resolves_it(
    read, text, words, setting, reading
):
    with pytest.raises(UserError, match=f"line 2: .*{words}.*{setting}"):
        read(text)
    assert read(text, setting) == [("a", reading, T)]


@pytest.mark.parametrize("options", [{}, {"long": True}, {"newest_first": True}])
def test_local_time_that_repeats_an_hour_asks_for_its_zone(read, options):
    rows = [(AUTUMN + 600 * n, [n, n]) for n in range(30)]
    Form("%Y-%m-%d %H:%M", DENVER, **options).write(read.path, ["a", "b"], rows)
    with pytest.raises(UserError, match=r"the hour repeats.*`timezone`"):
        read(tags=["a", "b"])
    assert read(settings='timezone = "America/Denver"') == [("a", v[0], t) for t, v in rows]


def test_times_with_no_offset_are_utc_and_a_note_says_so(read):
    assert read("time,a\n2024-04-03 15:30,1") == [("a", 1, T)]
    assert "read as UTC" in read.notes


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["1,234"] * 30 + ["0,5"], ",", [1.234] * 30 + [0.5]),
        (["1,234"] * 30 + ["0.5"], ",", [1234] * 30 + [0.5]),
        (["1.234,5", "1\u202f234,5", "\u22121,5e3"], ";", [1234.5, 1234.5, -1500]),
        (["1,234"], ";", [1.234]),
        (["1.234", " +2 ", "TRUE", "7\0\0"], ",", [1.234, 2, 1, 7]),
    ],
)
def test_one_decimal_mark_serves_the_whole_file(read, cells, delimiter, values):
    assert read.values(column(*cells, delimiter=delimiter)) == values


def test_status_words_and_markers_are_missing_and_counted(read):
    text = column("1.5", "Bad", "I/O Timeout", "Bad", "-200.0", "", "NaN", "inf", "0 - fault")
    assert read.values(text, 'missing = [-200, "0 - fault"]') == [1.5]
    assert "7 cells were read as missing: 'Bad' (2)" in read.notes


def test_a_long_table_honours_quality_and_ignores_other_tags(read):
    rows = f"{T},a,1,Good\n{T + 1},a,2,Bad\nnever,pump,1 of 2,Good\n{T + 2},a ,3,Good\n"
    assert read.values("Timestamp,TagName,Value,Quality\n" + rows) == [1, 3]
    assert "'quality Bad' (1)" in read.notes


def test_a_tag_may_be_named_as_a_total_is(read):
    assert read(f"tag,time,value\nTotal,{T},1\nSum,,1", tags=["Total"]) == [("Total", 1, T)]


def test_rows_in_any_order_come_out_oldest_first(read):
    order = random.Random(0).sample(range(100), 100)
    assert read.values("time,a\n" + "".join(f"{T + n},{n}\n" for n in order)) == list(range(100))


def test_units_totals_and_a_repeated_header_are_skipped_and_reported(read):
    text = f"time,a (ppm)\nUTC,ppm\n{T},1\n\ufefftime,a (ppm)\n{T + 1},2\nTotal,3\n"
    assert read.values(text) == [1, 2]
    assert "2, 4, 6" in read.notes
    assert "the site file's units apply" in read.notes


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le", "utf-16-be"])
def test_names_keep_their_accents(read, encoding):
    text = f"time,Détecteur côté est\n{T},1.5\n{T + 1},2.5\n"
    assert read.values(text.encode(encoding), tags=["Détecteur côté est"]) == [1.5, 2.5]


def test_tags_that_differ_only_in_case_stay_apart(read):
    assert read(f"time,A,a\n{T},1,2", tags=["a", "A"]) == [("a", 2, T), ("A", 1, T)]


def test_an_optional_column_may_be_absent(read):
    assert read(column("1"), tags=["lab", "a"], optional=["lab"]) == [("a", 1, T)]


def test_training_data_need_no_time(read):
    read.path.write_text("b,note,a\nbar,,K\n3,x,4\n1,y,\n")
    np.testing.assert_array_equal(
        read_columns(read.path, ["a", "b"], Tables()), [[4, 3], [math.nan, 1]]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"time,aa\n{T},1", "line 1: there is no column 'a'. Did you mean 'aa'?"),
        (f"time,tag,value\n{T},aa,1", "no row has the tag 'a'. Did you mean 'aa'?"),
        (f"time,tag,valeu\n{T},a,1", "there is no column 'value'. Did you mean 'valeu'?"),
        ("time,tag,value\n" + f"{T},A,1\n" * 9 + f"{T},a,1", "both 'A' and 'a' could be"),
        ("when,a\nsoon,1", "`time_column` under [tables]"),
        (f"time,a,a\n{T},1,2", "columns 2 and 3 are both named 'a'"),
        (f"time,a\n{T},1,5", "line 2: it has 3 cells, and the header has 2"),
        (f"time,a\n{T},1\n,2", "line 3: it has readings but no time"),
        (f'time,a,note\n{T},1,"two\nlines"\n{T},3 ppm,', "line 4: '3 ppm' is not a number"),
        (f'time,a\n{T},1\n{T},"2\n{T},3\n', "line 3: a quotation mark is unmatched"),
        (column("1.5", "2,5"), "line 3: '2,5' and '1.5' on line 2 have different decimal marks"),
        (column("1_0"), "'1_0' is not a number"),
        (column("(0.5)"), "'(0.5)' is not a number"),
        ("time,a\n2024-02-30 10:00,1", "line 2: cannot read '2024-02-30 10:00' as a time"),
        ("time,a\n15:30,1", "it has no date"),
        ("time,a\n3 Apr 2024 15:30 CST,1", "CST names more than one zone"),
        ("time,a\n1.71216E+12,1", "a spreadsheet has rounded it"),
        ("time,a\n", "there are no rows below the header"),
        ("", "it has no header line"),
        (b"PK\x03\x04" + bytes(range(256)) * 4, "it is not text"),
        ("time,a\n" + "1" * 5_000_000, "a line has over 4,000,000 characters"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read(text)


def test_an_hour_that_the_zone_skips_shows_that_the_zone_is_wrong(read):
    with pytest.raises(UserError, match="skip that hour; check `timezone`"):
        read("time,a\n2024-03-10 02:30,1", 'timezone = "America/Denver"')


def test_a_missing_file_is_named(read):
    with pytest.raises(UserError, match=r"table\.csv: there is no such file"):
        read()


def test_the_manuals_tables_are_one_and_the_same(read):
    tables = re.findall(r"```csv\n([^`]*)```", PAGE.read_text())
    assert len(tables) == 3
    for text in tables:
        assert read(text, tags=["GD1", "GD2"]) == [
            ("GD1", 2.1, T),
            ("GD2", 1.9, T),
            ("GD1", 14.5, T + 60),
        ]
    (settings,) = re.findall(r"```toml\n\[tables]\n([^`]*)```", PAGE.read_text())
    assert settings_from(settings) != Tables()


def test_damaged_tables_give_readings_or_a_message(tmp_path):
    outcome = fuzz.tables(1000, 1, tmp_path)
    assert 100 < outcome.rejected < 950
