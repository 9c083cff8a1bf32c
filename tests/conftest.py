import os
from pathlib import Path

import pytest
from hypothesis import settings

import plumewatch  # noqa: F401  (turns onnxruntime's telemetry off before any test imports it)
from tests.support.broker import MOSQUITTO, Broker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--field-data",
        type=Path,
        default=Path(__file__).parents[2] / "shared" / "data",
        help="the folder that holds metec/ and gas-turbine/",
    )


def pytest_configure():
    if os.environ.get("REQUIRE_MOSQUITTO") and not MOSQUITTO:
        raise pytest.UsageError("REQUIRE_MOSQUITTO is set, and Mosquitto is not installed")


@pytest.fixture(scope="session")
def field_data(request):
    folder = request.config.getoption("--field-data")
    if not folder.is_dir():
        pytest.skip(f"no field data at {folder}")
    return folder


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def mosquitto():
    """For tests of what the embedded broker lacks: TLS, ACLs, MQTT 5, bridges, persistence."""
    if not MOSQUITTO:
        pytest.skip("needs Mosquitto")
