"""What the daemon serves, without a browser."""

import json
import os
import signal
import socket
from base64 import b64decode
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from plumewatch.page.listener import MAX_CONNECTIONS
from plumewatch_export.embedded_broker import free_port, wait_for_port
from tests.faults import column
from tests.support import surrogates
from tests.support.broker import Broker, wait_until
from tests.support.daemon import Daemon
from tests.support.page import MODULE, Gateway, area_rows, get, leak_rows, module_site

ODD_NAME = 'tank "B" \\ süd'


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "plot.png").write_bytes(bytes(10_000_000))  # more than a socket's buffers hold
    drawing = 'drawing = { file = "plot.png", south_west = [0, 0], north_east = [36, 12] }'
    text = module_site(2, f"stale_s = 600\n{drawing}").replace('"unit-001"', f"'{ODD_NAME}'")
    with Broker(folder) as broker, Gateway(broker, folder, text) as running:
        yield running


def figures(gateway):
    families = text_string_to_metric_families(get(gateway.port, "/metrics").body)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_stuck_browsers_delay_neither_an_alarm_nor_another_browser(gateway):
    with ExitStack() as stack:
        for n in range(3 * MAX_CONNECTIONS):
            stuck = stack.enter_context(socket.create_connection(("127.0.0.1", gateway.port)))
            whole = b"GET /drawing?name=module HTTP/1.1\r\nHost: localhost\r\n\r\n"
            stuck.sendall(whole if n % 2 else whole[:20])  # it never reads, or never finishes
        area = gateway.site.areas[0]
        gateway.send(area, np.vstack(leak_rows(area)[:2]))
        gateway.client.wait_for("module/leak", lambda alarm: alarm["source"] == "Dryer")
        assert "Dryer" in get(gateway.port, "/api/site").body
        assert stuck.recv(12) == b"HTTP/1.1 200"  # it really was being served
    assert figures(gateway)["plumewatch_alarm_active", "leak", "module", "high"] == 1


def test_metrics_parse_and_are_all_in_the_manual(gateway):
    area = gateway.site.areas[1]
    gateway.send(area, area_rows(area, 5))
    wait_until(lambda: ("plumewatch_leak_probability", ODD_NAME) in figures(gateway))
    found = figures(gateway)
    assert found["plumewatch_readings_total",] >= 13
    assert found["plumewatch_process_resident_memory_bytes",] > 1e7
    manual = (MODULE.parents[1] / "docs/status-page.md").read_text()
    for line in get(gateway.port, "/metrics").body.splitlines():
        if line.startswith("# TYPE") and "_process_" not in line:
            assert f"`{line.split()[2]}`" in manual


@pytest.mark.parametrize(
    ("method", "path", "host", "status"),
    [
        ("GET", "/", "localhost", 200),
        ("HEAD", "/healthz", "[::1]:80", 200),
        ("POST", "/api/site", "localhost", 405),
        ("GET", "/api/site", "rebound.invalid", 421),
        ("GET", "/../site.toml", "localhost", 404),
        ("GET", "/drawing?name=../site.toml", "localhost", 404),
        ("GET", "/api/area?name=nowhere", "localhost", 404),
        ("GET", "/api/area?name=module&span=-1", "localhost", 400),
        ("GET", "/api/history?before=99999999999999999999", "localhost", 400),
    ],
)
def test_it_only_reads_and_only_under_its_own_name(gateway, method, path, host, status):
    assert get(gateway.port, path, method, {"Host": host}).status == status


def test_what_has_not_changed_is_not_sent_again(gateway):
    tag = get(gateway.port, "/").headers["ETag"]
    again = get(gateway.port, "/", headers={"If-None-Match": tag})
    assert (again.status, again.body) == (304, "")


def test_it_listens_on_loopback_alone_by_default(gateway):
    sockets = psutil.Process(gateway.process.pid).net_connections("tcp")
    assert [tuple(s.laddr) for s in sockets if s.status == "LISTEN"] == [
        ("127.0.0.1", gateway.port)
    ]


def test_health_names_a_bad_reload_and_a_lost_broker(broker, tmp_path):
    def health():
        response = get(gateway.port, "/healthz")
        return f"{response.status} {response.body}"

    with Gateway(broker, tmp_path, module_site()) as gateway:
        assert health() == "200 ok\n"
        text = gateway.file.read_text()
        gateway.file.write_text(text + "colour = 1\n")
        gateway.process.send_signal(signal.SIGHUP)
        wait_until(lambda: health().startswith("503 The site file was not reloaded"))
        gateway.file.write_text(text)
        gateway.process.send_signal(signal.SIGHUP)
        wait_until(lambda: health() == "200 ok\n")
        broker.stop()
        wait_until(lambda: health().startswith("503") and "broker" in health())


def test_a_taken_port_stops_no_alarm_and_trends_outlive_a_move(broker, tmp_path):
    gateway = Gateway(broker, tmp_path, module_site())
    area = gateway.site.areas[0]
    with socket.create_server(("127.0.0.1", gateway.port)) as squatter, gateway:
        gateway.send(area, np.vstack(leak_rows(area)[:2]))
        gateway.client.wait_for("module/leak", lambda alarm: alarm["active"])
        (problem,) = gateway.client.payloads("/status")[-1]["problems"]
        assert f"cannot listen on port {gateway.port}" in problem
        squatter.close()
        wait_for_port(gateway.port)

        moved = free_port()
        gateway.file.write_text(gateway.file.read_text().replace(str(gateway.port), str(moved)))
        gateway.process.send_signal(signal.SIGHUP)
        wait_for_port(moved)
        assert json.loads(get(moved, "/api/area?name=module").body)["readings"]["times"]
        with pytest.raises(ConnectionRefusedError):
            get(gateway.port, "/")


def test_trends_come_back_from_the_journal_after_a_kill(broker, tmp_path):
    column.install_column(tmp_path)
    with Gateway(broker, tmp_path, module_site() + column.COLUMN) as gateway:

        def trends():
            area = json.loads(get(gateway.port, "/api/area?name=module").body)
            model = json.loads(get(gateway.port, "/api/surrogate?name=column").body)
            return area["readings"], model["predictions"], model["samples"]

        (area,), (surrogate,) = gateway.site.areas, gateway.site.surrogates
        gateway.send(area, area_rows(area, 20))
        gateway.send(surrogate, surrogates.plant(20), column.TAGS)
        wait_until(lambda: all(len(b64decode(each["times"])) == 8 * 20 for each in trends()))
        before = trends()
        gateway.stop(signal.SIGKILL)
        gateway.start()
        wait_until(lambda: trends() == before)


def test_without_http_nothing_of_the_page_is_loaded(broker, tmp_path):
    site = tmp_path / "site.toml"
    site.write_text(module_site().replace("1883", str(broker.port)))
    with Daemon(site, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}) as daemon:
        broker.client("plumewatch/#").wait_for("/status")
    imported = {line.rpartition("|")[2].strip() for line in daemon.log.splitlines()}
    assert "plumewatch.core.plant" in imported
    assert not imported & {"plumewatch.page", "h11", "prometheus_client"}
