"""Takes the manual's picture of the status page, on a simulated leak.

python -m tests.benchmarks.screenshot
"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.broker import Broker
from tests.support.page import DESKTOP, Gateway, area_rows, chromium, module_site

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "status-page.png"
FRAMES, LEAK = 273, range(150, 300)


def main(folder):
    with (
        Broker(folder) as broker,
        Gateway(broker, folder, module_site(), past_s=5 * FRAMES) as gateway,
        chromium() as browser,
    ):
        area = gateway.site.areas[0]
        gateway.send(area, area_rows(area, LEAK.stop, LEAK, rate_kg_h=120.0)[:FRAMES])
        tab = browser.new_page(viewport=DESKTOP, device_scale_factor=1.5, timezone_id="UTC")
        tab.goto(gateway.url)
        tab.wait_for_selector(f"#tally:has-text('{FRAMES} frames')")
        tab.wait_for_timeout(2000)  # the charts follow the tally
        picture = Image.open(io.BytesIO(tab.screenshot(full_page=True))).convert("RGB")
    PICTURE.parent.mkdir(exist_ok=True)
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(PICTURE, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
