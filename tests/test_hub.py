"""Fetching the weights, from a stand-in for the Hugging Face Hub."""

import hashlib
import http.server
import re
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_biasgate import BiasgateError
from pytest_biasgate.cache import Cache
from pytest_biasgate.vgg import hub as client
from pytest_biasgate.vgg import weights

FILE = np.random.default_rng(0).random(60_000, np.float32).tobytes()
OFFSET = 130_000
WANTED = FILE[OFFSET : OFFSET + weights.LAYERS[0].size]
TOKEN = "hf_invented"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.requestline.split()[1], self.headers["Authorization"]))
        if self.server.answers:
            self._answer(*self.server.answers.pop(0))
        elif self.server.ignores_range:
            self._answer(200, {}, FILE)
        else:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            self._answer(206, {}, FILE[first : last + 1])

    def _answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)


@contextmanager
def serving():
    """It gives its `answers` first, and the file after that."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.answers, server.ignores_range = [], [], False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    for name in ("HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    with serving() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.fixture
def fetch(hub, monkeypatch, tmp_path):
    layer = weights.LAYERS[0]._replace(offset=OFFSET, sha256=hashlib.sha256(WANTED).hexdigest())
    monkeypatch.setattr(weights, "LAYERS", [layer])

    def run():
        ((kernel, bias),) = weights.load_weights("imagenet", 1, Cache(tmp_path / "cache"))
        return bias.tobytes() + kernel.tobytes()

    return run


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (429, {"Retry-After": "7"}, [7, 7]),
        (503, {"Retry-After": "86400"}, [60, 60]),
        (429, {"RateLimit": '"resolvers";r=0;t=42'}, [42, 42]),
        (503, {"RateLimit": '"resolvers";r=900;t=42'}, [2]),
        (502, {}, [2]),
    ],
)
def test_a_busy_hub_is_asked_again_after_the_wait_that_it_names(hub, fetch, waits, status, headers, expected):
    hub.answers = [(status, headers)] * 2
    assert (fetch(), waits) == (WANTED, expected)


@pytest.mark.parametrize(("status", "tries"), [(429, 6), (404, 1)])
def test_the_tries_are_bounded(hub, fetch, waits, status, tries):
    hub.answers = [(status, {})] * 20
    with pytest.raises(BiasgateError, match=rf"127\.0\.0\.1 answered {status}"):
        fetch()
    assert len(hub.requests) == tries


def test_the_endpoint_may_end_in_a_slash(hub, fetch, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{hub.url}/mirror/")
    assert fetch() == WANTED
    assert hub.requests == [(f"/mirror/{weights.REPOSITORY}/resolve/{weights.REVISION}/model.safetensors", None)]


def test_a_mirror_may_ignore_the_range(hub, fetch):
    hub.ignores_range = True
    assert fetch() == WANTED


@settings(derandomize=True, deadline=None, max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(offset=st.integers(0, 140_000), size=st.integers(1, 100_000), ignores_range=st.booleans())
def test_any_part_of_a_file_can_be_fetched(hub, offset, size, ignores_range):
    hub.ignores_range = ignores_range
    assert client.fetch("file", offset, size) == FILE[offset : offset + size]


@pytest.mark.parametrize(
    ("variables", "sent"),
    [
        ({}, "Bearer hf_stored"),
        ({"HF_TOKEN": f"{TOKEN}\n"}, f"Bearer {TOKEN}"),
        ({"HF_TOKEN_PATH": "$HF_HOME/missing"}, None),
        ({"HF_TOKEN": TOKEN, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
    ],
)
def test_the_token_is_the_one_that_the_hubs_client_would_send(hub, fetch, monkeypatch, tmp_path, variables, sent):
    (tmp_path / "token").write_text("hf_stored\n")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (fetch(), hub.requests[0][1]) == (WANTED, sent)


def test_the_token_follows_no_redirect_to_another_server(hub, fetch, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    with serving() as storage:
        hub.answers = [(307, {"Location": "/renamed"}), (302, {"Location": f"{storage.url}/blob"})]
        assert fetch() == WANTED
    assert (hub.requests[1], storage.requests) == (("/renamed", f"Bearer {TOKEN}"), [("/blob", None)])


def test_an_expired_token_does_not_bar_a_public_file(hub, fetch, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.answers = [(401, {})]
    assert (fetch(), hub.requests[1][1]) == (WANTED, None)


@pytest.mark.parametrize("token", [TOKEN, f"{TOKEN}\nsecond line", f"{TOKEN}…"])
def test_no_error_shows_a_secret(hub, fetch, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    monkeypatch.setenv("HF_ENDPOINT", hub.url.replace("//", "//user:invented@"))
    hub.answers = [(403, {})]
    with pytest.raises(BiasgateError, match="could not be fetched") as raised:
        fetch()
    assert "invented" not in str(raised.value)
