import pytest

from digline_lab.judging import client
from tests.judging.loopback import serving


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)
    with serving() as running:
        yield running


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)
