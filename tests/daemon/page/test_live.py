"""The real daemon's page, in a real browser."""

import io
import json
import re
import signal
import socket

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from plumewatch.models.signing import Deployment, read_private_key, write_keys
from tests.support import surrogates
from tests.support.daemon import plumewatch
from tests.support.page import PHONE, Gateway, area_rows, get, leak_rows, module_site


def coloured_pixels(tab):
    pixels = np.asarray(Image.open(io.BytesIO(tab.screenshot(full_page=True))).convert("RGB"))
    return int((np.ptp(pixels, axis=2) > 60).sum())


def fits_a_phone(tab):
    tab.set_viewport_size(PHONE)
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_leak_is_followed_from_raise_to_clear(broker, tmp_path, tab):
    with Gateway(broker, tmp_path, module_site()) as gateway:
        area, alarm = gateway.site.areas[0], tab.locator('[data-topic="alarm/module/leak"]')
        before, during, after = leak_rows(area)
        tab.goto(gateway.url)
        expect(tab.locator(".plan-card")).to_contain_text("No readings yet")
        expect(tab.locator(".suspects ul")).not_to_contain_text("%")  # unknown is not unlikely

        gateway.send(area, before)
        expect(tab.locator(".wind")).to_contain_text(f"({before[-1, -1]:.0f}°)")
        expect(tab.locator("#counts")).to_have_text("No active alarms")
        assert coloured_pixels(tab) == 0

        gateway.send(area, during)
        expect(alarm).to_contain_text("Leak at Dryer")
        expect(alarm).to_contain_text("Unacknowledged")
        expect(alarm.get_by_role("img", name="High priority")).to_have_text("2")
        expect(tab).to_have_title(re.compile(r"\(1\) Leak at Dryer"))
        expect(tab.locator(".plan .label", has_text="LEAK")).to_contain_text("Dryer")
        expect(tab.locator(".suspects li").first).to_contain_text("Dryer")
        expect(tab.locator(".trails path").first).to_be_visible()
        strongest = area.tags[during[-50:, :-2].max(axis=0).argmax()]
        expect(tab.locator("tr", has_text=strongest)).to_contain_text("Saw +")
        assert coloured_pixels(tab) > 1000

        assert not plumewatch("ack", gateway.file, "module/leak", "--why", "crew sent").returncode
        expect(alarm).to_contain_text("Acknowledged")

        gateway.send(area, after)
        expect(alarm).to_have_count(0)
        expect(tab.locator("#counts")).to_have_text("No active alarms")
        expect(tab.locator(".plan .named")).to_have_count(0)
        expect(tab.locator(".trends")).to_contain_text("Leak alarm")

        tab.get_by_role("link", name="History").click()
        events = tab.locator(".history .event")
        expect(events.first).to_contain_text("Cleared")
        expect(events.last).to_contain_text("Raised")
        tab.get_by_role("searchbox").fill("crew")
        expect(events).to_have_text(["Acknowledged"])
        assert fits_a_phone(tab)
    assert all(url.startswith(gateway.url) for url in tab.requested)


def test_it_says_when_it_has_lost_the_daemon_and_takes_up_where_it_was(broker, tmp_path, tab):
    with Gateway(broker, tmp_path, module_site()) as gateway:
        area, lost = gateway.site.areas[0], tab.locator("#lost")
        gateway.send(area, np.vstack(leak_rows(area)[:2]))
        tab.goto(gateway.url)
        expect(tab.locator(".alarm")).to_contain_text("Leak at Dryer")
        raised = tab.locator(".alarm .when").text_content()

        gateway.process.send_signal(signal.SIGSTOP)  # connections stay open, as when a link drops
        expect(lost).to_contain_text("No contact with the daemon")
        expect(tab.locator("#counts")).to_have_text("Alarms unknown")
        expect(tab).to_have_title(re.compile("NO CONTACT"))
        gateway.process.send_signal(signal.SIGCONT)
        expect(lost).to_be_hidden()

        gateway.stop()
        expect(lost).to_be_visible()
        gateway.start()
        expect(lost).to_be_hidden()
        expect(tab.locator(".alarm .when")).to_have_text(raised)


def test_among_a_hundred_areas_trouble_is_listed_by_priority(broker, tmp_path, tab):
    text = module_site(100, "stale_s = 600").replace("zero_below = 1", "high = 20, high_high = 40")
    with Gateway(broker, tmp_path, text) as gateway:
        faulty, gassed, normal = (gateway.site.areas[n] for n in (12, 80, 3))
        rows = area_rows(normal, 130)
        gateway.send(normal, rows[:3])
        rows[2:, 3] = np.nan
        gateway.send(faulty, rows)
        rows[0, 5] = 55
        gateway.send(gassed, rows[:1])
        tab.goto(gateway.url)

        expect(tab.locator(".alarm").first).to_contain_text("High-high gas at unit-080/GD-06")
        expect(tab.locator(".alarm").last).to_contain_text("Instrument fault")
        expect(tab.locator(".tile.abnormal b")).to_have_text(["unit-012", "unit-080"])
        expect(tab.locator(".places")).to_contain_text("1 of 100 normal")
        expect(tab.locator(".plan-card h2")).to_have_text("unit-080")
        assert tab.locator(".places").bounding_box()["height"] < 600
        assert fits_a_phone(tab)

        tab.get_by_role("searchbox").fill("012")
        expect(tab.locator(".tile")).to_have_count(1)
        tab.locator(".tile").click()
        expect(tab.locator(".plan .label", has_text="STALE")).to_have_text("GD-04STALE")
        expect(tab.locator("tr", has_text="GD-04").locator("td")).to_have_text(
            ["unit-012/GD-04", "Stale", "\N{EN DASH}"]
        )
        assert fits_a_phone(tab)


def test_a_surrogate_shows_its_breaches_and_its_new_model(broker, tmp_path, tab):
    write_keys(tmp_path / "plant.key", tmp_path / "plant.pub")
    text = surrogates.write_site(tmp_path, extra=surrogates.KEYED).read_text()
    with Gateway(broker, tmp_path, text, past_s=7200) as gateway:
        column, tags = gateway.site.surrogates[0], gateway.site.tags
        rows = surrogates.plant(50, noise=0.1)
        rows[10:, 3] += 3
        gateway.send(column, rows[:40], tags)
        tab.goto(gateway.url)
        expect(tab.locator(".alarm")).to_contain_text("Out of tolerance")
        expect(tab.locator(".output dd:last-child").nth(3)).to_have_text("30 of 40")

        bundle = surrogates.shifted_bundle(3.0).pack()
        update = Deployment(bundle=bundle, gateway="north", name="column", cause="push")
        signed = update.sign(read_private_key(tmp_path / "plant.key"))
        gateway.client.publish("plumewatch/north/model/column/deploy", signed)
        gateway.send(column, rows[40:], tags)
        expect(tab.locator("h1")).to_contain_text("model 2")
        expect(tab.locator(".output canvas")).to_have_count(4)
        view = json.loads(get(gateway.port, "/api/surrogate?name=column").body)
        assert [version for _, version in view["models"]] == [1, 2]
        assert 'plumewatch_model_version{name="column"} 2.0' in get(gateway.port, "/metrics").body
        assert fits_a_phone(tab)


def test_names_stay_text_and_a_drawing_can_fetch_nothing(broker, tmp_path, tab):
    name, source = "<img src=x onerror=alert(1)> %41&n=?", "</script><b id=injected>Dryer"
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        outside = f"http://127.0.0.1:{elsewhere.getsockname()[1]}/"
        (tmp_path / "plot.svg").write_text(
            '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 36 12">'
            f'<script>fetch("{outside}")</script><image href="{outside}" width="9" height="9"/>'
            '<rect width="9" height="9"/></svg>'
        )
        drawing = 'drawing = { file = "plot.svg", south_west = [0, 0], north_east = [36, 12] }'
        text = module_site(2, f"stale_s = 600\n{drawing}").replace('"module"', f'"{name}"')
        text = text.replace('"Dryer"', f'"{source}"').replace('"GD-09"', '"__proto__"')
        with Gateway(broker, tmp_path, text) as gateway:
            area = gateway.site.areas[0]
            gateway.send(area, np.vstack(leak_rows(area)[:2]))
            with tab.expect_response(re.compile("/drawing")) as picture:
                tab.goto(gateway.url)
            assert picture.value.ok
            tab.locator(".tile.abnormal").click()
            expect(tab.locator("h1")).to_contain_text(name)
            expect(tab.locator(".alarm")).to_contain_text(f"Leak at {source}")
            expect(tab.locator(".detectors")).to_contain_text("__proto__")
            expect(tab.locator(".plan img")).to_be_visible()
            assert tab.locator("img[onerror], #injected").count() == 0
            tab.goto(f"{gateway.url}#/history")
            expect(tab.locator(".history")).to_contain_text(source)
            assert tab.locator("img[onerror], #injected").count() == 0

            alone = tab.context.browser.new_page()
            alone.goto(picture.value.url)
            alone.close()
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()
