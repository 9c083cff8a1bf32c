import pytest

from plumewatch.readings import Now
from tests.support.payloads import PRODUCERS, encode, intake_for, shown

T = 1_704_448_800.0  # 2024-01-05T10:00:00Z
NOW = Now(T, 0)


def read(message, format="json", now=NOW, **settings):
    intake = intake_for({"topic": "plant/#", "format": format, **settings})
    payload = message if isinstance(message, bytes) else encode(message)
    return shown(intake.decode("plant/a", payload, False, now)), list(intake.rejected)


@pytest.mark.parametrize(
    "payload",
    [b"2.5", b" 2.5\r\n", b"+2.50", b"02.5", b"25e-1", b'"2.5"', b"2.5\0", b'{"value":"2.5"}'],
)
def test_plain_numbers_are_read_however_they_are_printed(payload):
    assert read(payload) == ([("a", 2.5, None)], [])


@pytest.mark.parametrize(
    "payload",
    [b"", b"NaN", b"inf", b"1e999", b"true", b"null", b"[2]", b"2,5", b"1_0", b'{"value":"x"}'],
)
def test_what_is_no_number_is_refused(payload):
    readings, reasons = read(payload)
    assert (readings, len(reasons)) == ([], 1)


@pytest.mark.parametrize(
    "time",
    [
        *(T, T * 1e3, T * 1e6, int(T) * 10**9, str(int(T))),
        *("2024-01-05T10:00:00Z", "2024-01-05t10:00:00z", "2024-01-05 10:00:00"),
        *("2024-01-05T15:30:00+05:30", "2024-01-05T03:00:00-0700", "20240105T110000+01"),
        "2024-01-05T10:00:00.000000001Z",
    ],
)
def test_every_spelling_of_a_time_is_the_same_instant(time):
    assert read({"value": 1, "time": time}) == ([("a", 1, T)], [])


@pytest.mark.parametrize(
    "time", ["noon", -1, 1e300, True, [], "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-12:00"]
)
def test_a_bad_time_is_refused_rather_than_replaced(time):
    assert read({"value": 1, "time": time}) == ([], ["bad time"])


@pytest.mark.parametrize("stamp", [1_729_989_000.0, 1_729_992_600.0])
def test_the_repeated_local_hour_follows_the_arrival_time(stamp):
    message = {"value": 1, "time": "2024-10-27T02:30:00"}
    assert read(message, now=Now(stamp + 2, 0), timezone="Europe/Berlin")[0] == [("a", 1, stamp)]


def test_a_local_clock_that_was_never_set_gives_no_stamp():
    message = {"Time": "1970-01-01T00:00:10", "MQ8": {"H2": 3.5}}
    readings, _ = read(message, values=".", time="Time", timezone="Europe/Berlin")
    assert readings == [("a/MQ8/H2", 3.5, None)]


def test_a_byte_order_mark_is_no_obstacle():
    assert read(b'\xef\xbb\xbf{"value": 3}') == ([("a", 3, None)], [])


@pytest.mark.parametrize(
    ("flag", "value"), [(True, 3), ("Good", 3), (192, 3), (0, "bad"), (None, "bad")]
)
def test_a_quality_flag_can_be_named(flag, value):
    assert read({"v": 3, "q": flag}, value="v", quality="q")[0] == [("a", value, None)]


def test_records_come_oldest_first_and_a_bad_one_spares_the_rest():
    records = [
        {"id": "B", "value": 2, "time": T + 1},
        {"value": 9},
        {"id": 7, "value": 1, "time": T},
    ]
    assert read(records, tag="{id}") == ([("7", 1, T), ("B", 2, T + 1)], ["wrong shape"])


def test_telegraf_sends_single_metrics_too():
    intake = intake_for(PRODUCERS["telegraf"].input)
    metric = {"name": "gas", "tags": {"id": "GD1"}, "fields": {"v": 3.5}, "timestamp": int(T)}
    assert intake.decode("telegraf/gas", encode(metric), False, NOW) == [("GD1", 3.5, T)]


def test_limits_on_nesting_names_and_readings():
    assert read(b'{"a":' * 40 + b"1" + b"}" * 40, values=".") == ([], ["too deep"])
    assert read({"x" * 300: 1, "y": 2}, values=".") == ([("a/y", 2, None)], ["too large"])
    assert read({"x": [1] * 50_001}, values=".") == ([], ["too large"])


def test_kepware_sorts_a_buffer_and_takes_any_type_of_tag():
    values = [
        {"id": "late", "v": "3.5", "q": True, "t": (T + 1) * 1000},
        {"id": "pump", "v": True, "q": True, "t": T * 1000},
        {"id": "text", "v": "running", "q": True, "t": T * 1000},
    ]
    expected = [("pump", 1, T), ("text", "bad", T), ("late", 3.5, T + 1)]
    assert read({"values": values}, "kepware") == (expected, [])
    assert read({"values": [*values, 5]}, "kepware") == (expected, ["wrong shape"])


def test_kepware_falls_back_on_the_messages_time_and_can_prefix_tags():
    message = {"timestamp": T * 1000, "values": [{"id": "GD1", "v": [1], "q": False, "t": 0}]}
    assert read(message, "kepware", tag="{topic}.{field}")[0] == [("a.GD1", "bad", T)]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (3.5, 3.5),
        ({"Type": 11, "Body": 3.5}, 3.5),
        ({"UaType": 8, "Value": "35"}, 35),
        ({"Value": {"Type": 11, "Body": 3.5}}, 3.5),
        ({"Value": 3.5, "Status": {"Code": 0x00960000}}, 3.5),
        ({"Value": 100, "StatusCode": 0x40940200}, 100),
        ({"Value": 3.5, "StatusCode": 0x40900000}, "bad"),
        ({"Value": 3.5, "StatusCode": {"Symbol": "BadSensorFailure"}}, "bad"),
        ({"Value": 3.5, "Status": {"Code": 0x808C0000}}, "bad"),
        ({"StatusCode": 0x80000000}, "bad"),
        ({"Value": "NaN"}, "bad"),
        ({"UaType": 11}, 0),
        ({"Value": {"Type": 10}}, 0),
        ({"UaType": 11, "Status": {"Code": 0x808C0000}}, "bad"),
        ({"Type": 19, "Body": 0x808C0000}, "bad"),
        ({"Type": 23, "Body": {"Value": {"Type": 11, "Body": 1}, "Status": 0x40900000}}, "bad"),
        ({}, "bad"),
        (None, "bad"),
    ],
)
def test_opcua_field_encodings(field, value):
    data_set = {"Timestamp": "2024-01-05T10:00:00Z", "Payload": {"GD1": field}}
    assert read({"Messages": [data_set]}, "opcua") == ([("GD1", value, T)], [])


@pytest.mark.parametrize("inner", [{"Payload": {"GD1": 1}}, {"GD1": 1}])
def test_opcua_headers_are_optional(inner):
    for message in inner, [inner], {"Messages": inner}, {"MessageId": "1", "Messages": [inner]}:
        assert read(message, "opcua") == ([("GD1", 1, None)], [])


@pytest.mark.parametrize(
    "message",
    [
        {"MessageType": "ua-data", "Messages": [{"MessageType": "ua-keepalive"}]},
        {"MessageType": "ua-data", "Messages": [{"SequenceNumber": 7}]},
        {"MessageId": "1", "MessageType": "ua-metadata", "MetaData": {"Name": "x"}},
    ],
)
def test_opcua_keep_alives_and_metadata_are_neither_readings_nor_errors(message):
    assert read(message, "opcua") == ([], [])


def test_opcua_status_of_a_data_set_covers_its_raw_values():
    data_set = {"DataSetWriterId": 4, "Status": 0x40000000, "Payload": {"a": 0, "b": {"Value": 1}}}
    message = {"PublisherId": "plc", "Messages": [data_set]}
    readings, _ = read(message, "opcua", tag="{PublisherId}/{DataSetWriterId}/{field}")
    assert readings == [("plc/4/a", "bad", None), ("plc/4/b", 1, None)]


def test_a_heap_of_empty_objects_is_refused_unparsed():
    assert read({"a": [{}] * 200_000}, values=".") == ([], ["too large"])
