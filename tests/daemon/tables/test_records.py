import csv
import io
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from msgspec import Struct

from plumewatch.errors import UserError
from plumewatch.site.tables import Tables
from plumewatch.tables.export import write_csv
from plumewatch.tables.records import read_records


class Release(Struct):
    start: datetime
    source: str
    rate_kg_h: float | None = None


START = datetime(2024, 4, 13, 15, 30, tzinfo=UTC)


def read(folder, text, **settings):
    (folder / "log.csv").write_text(text)
    return read_records(folder / "log.csv", Release, Tables(**settings))


@pytest.mark.parametrize(
    "text",
    [
        "start,source,rate_kg_h\n2024-04-13T15:30:00Z,Tank 1,0.5\n2024-04-13T15:30:00Z,007,\n",
        "Log\n\nSOURCE;Start date;Start time;Rate (kg/h);By\n"
        " Tank 1 ;13.04.2024;15:30;0,5;Al\n;;;;\n007;13.04.2024;15:30;n/a;Jo\n",
    ],
)
def test_rows_take_their_fields_types(tmp_path, text):
    assert read(tmp_path, text) == [Release(START, "Tank 1", 0.5), Release(START, "007")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,sorce\n2024-04-13,a", "no column 'source'. Did you mean 'sorce'?"),
        ("start,source\n2024-04-13,a\n2024-04-13,", "line 3: the column 'source' needs a value"),
        ("start,source\n2024-10-27 02:30,a", "line 2: cannot read '2024-10-27 02:30' as a time"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read(tmp_path, text, timezone=ZoneInfo("Europe/Oslo"))


def test_exported_text_stays_text():
    file = io.StringIO()
    write_csv(file, ["why", "n"], [["=1+1", -2], [" @x", None], ['a;"b"\n', 1.5]])
    rows = list(csv.reader(io.StringIO(file.getvalue())))
    assert rows[1:] == [["'=1+1", "-2"], ["' @x", ""], ['a;"b"\n', "1.5"]]
