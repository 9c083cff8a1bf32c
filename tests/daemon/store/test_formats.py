"""If one of these fails, add a migration: gateways in service hold files like those in formats/."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from plumewatch.readings import Now
from plumewatch.service.gateway import Gateway
from plumewatch.store.store import FILE, Store
from tests.daemon.store.specimen import DRIFT, FRAMES, NOW, column_readings, new_site
from tests.support.surrogates import column_of

FORMATS = sorted(Path(__file__).with_name("formats").glob("*.sql"))


@pytest.fixture(params=FORMATS, ids=lambda path: path.stem)
def gateway(request, tmp_path):
    (tmp_path / "state").mkdir()
    with closing(sqlite3.connect(tmp_path / "state" / FILE)) as database:
        database.executescript(request.param.read_text())
    with closing(Gateway(new_site(tmp_path), NOW)) as opened:
        yield opened


def columns(store):
    query = "SELECT m.name, c.* FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c"
    with closing(sqlite3.connect(store.path)) as database:
        return set(database.execute(query))


def test_an_earlier_store_gets_the_tables_of_a_new_one(gateway, tmp_path):
    with closing(Store(tmp_path / "new", 100)) as new:
        assert columns(gateway.store) == columns(new)


def test_an_earlier_store_carries_on(gateway):
    plant, checkpoints, store = gateway.plant, gateway.checkpoints, gateway.store
    assert (checkpoints.trouble(), checkpoints.subscriptions) == (None, ["plant/#"])

    alarms, unsent = plant.latest(), store.outbox.take(100)
    assert alarms["alarm/yard/leak"].state == "acknowledged"
    assert alarms["alarm/yard/high/D0"].state == "shelved"
    assert json.loads(unsent[0].payload)["id"] == alarms["alarm/yard/leak"].id
    assert len(store.records(None, 100)) == len(unsent) == 6
    assert plant.leaks.view("yard").backgrounds["D10"] == pytest.approx(2, abs=0.5)

    plant.ingest([("D10", 900.0, NOW.wall)], NOW)
    plant.ingest(column_readings(FRAMES), NOW)
    published = plant.collect().publications
    assert not [topic for topic, _, _ in published if topic.startswith("alarm/yard")]
    correction = column_of(published) - column_of(published, "raw")
    assert correction == pytest.approx([DRIFT], abs=0.3)

    plant.tick(Now(NOW.wall + 3601, 3601))
    assert plant.latest()["alarm/yard/high/D0"].state == "unacknowledged"
