import pytest


@pytest.fixture(autouse=True)
def _needs_mosquitto(mosquitto):
    pass
