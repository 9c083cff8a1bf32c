import re

import pytest

from plumewatch.commissioning.positions import read_positions, tags_for
from plumewatch.errors import UserError


def read(folder, text, kind=""):
    (folder / "positions.csv").write_text(text)
    places, unit = read_positions([(folder / "positions.csv", kind)])
    return [(p.name, p.kind, p.x, p.y, p.z) for p in places], unit


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("name,kind,x,y,z\nN,detector,1.5,-2,3", "m"),
        ("Pad 1\n\nTag;Type;East (m);North (m);Height (m)\nN;Gas Sensor;1,5;-2;3", "m"),
        ("id,role,east_m,north_m,up_m\nN,DETECTOR,1.5,-2,3", "m"),
        ("name,kind,x [ft],y [ft],z [ft]\nN,detector,1.5,-2,3", "ft"),
        ("name,kind,lon,lat,height\nN,detector,-2,1.5,3", "lat-lon"),
        ("name,kind,Longitude,Latitude,Height (ft)\nN,detector,-2,1.5,9.843", "lat-lon"),
    ],
)
def test_tables_as_plants_keep_them(tmp_path, text, unit):
    assert read(tmp_path, text) == ([("N", "detector", 1.5, -2, 3)], unit)


def test_a_table_of_one_kind_may_use_its_type_column_for_something_else(tmp_path):
    assert read(tmp_path, "tag,type,x,y\nN,IR point,1,2", "detector")[0][0][1] == "detector"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,x,y\nN,0,2\nS,,2", "'S' has no position"),
        ("name,lat,lon\nN,1,2\nS,,2", "'S' has no position"),
        ("name,kind,x,y\nN,pump,1,2", "'N' is a 'pump'"),
        ("name,x (ft),y (ft),z (m)\nN,1,2,3", "only some columns are marked as feet"),
        ("name,x,y\n", "there are no rows"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read(tmp_path, text)


def test_a_name_finds_its_one_tag_and_never_guesses_between_two():
    tags = ["Pad.Gas.N", "Pad.Gas.NE", "gd3/lel", "A.S", "B.S", "e"]
    assert tags_for(["N", "GD3", "S", "E", "W"], tags) == {
        "N": "Pad.Gas.N",
        "GD3": "gd3/lel",
        "E": "e",
    }
