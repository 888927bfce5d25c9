"""The weights, the frozen network, and the back ends."""

import http.server
import shutil
import threading

import numpy as np
import pytest
from safetensors.numpy import save_file
from scenes import shots

from pytest_biasgate.cache import Cache
from pytest_biasgate.engines import hardware
from pytest_biasgate.engines.fast import Network
from pytest_biasgate.engines.weights import LAYERS, load_weights
from pytest_biasgate.settings import Settings

PATCHES = [image[30:50, 30:50] for image in shots("gear")[:6]]


def features(cache_dir, layers=7):
    return np.array(Network(Settings(), Cache(cache_dir)).features(layers, PATCHES), np.float32)


def test_features_are_those_of_vgg16_in_pytorch(cache_dir, monkeypatch):
    import torch
    from torch.nn import functional

    monkeypatch.setattr(hardware, "cpu_precision", lambda: "float32")
    maps = (
        torch.tensor((np.array(PATCHES) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
        .float()
        .permute(0, 3, 1, 2)
    )
    weights, expected = iter(load_weights("imagenet", 7, Cache(cache_dir))), []
    for convolutions in (2, 2, 3):
        for _ in range(convolutions):
            maps = functional.conv2d(maps, *map(torch.tensor, next(weights)), padding=1).relu()
        expected += [maps.mean((2, 3)), maps.std((2, 3), correction=0)]
        maps = functional.max_pool2d(maps, 2)
    np.testing.assert_allclose(features(cache_dir), torch.cat(expected, 1), rtol=0.01, atol=0.01)


def test_bfloat16_gives_nearly_the_same_features(cache_dir, monkeypatch):
    results = []
    for precision in ("float32", "bfloat16"):
        monkeypatch.setattr(hardware, "cpu_precision", lambda precision=precision: precision)
        results.append(features(cache_dir, 3))
    assert 0 < np.abs(results[0] - results[1]).mean() < 0.02 * results[0].mean()


def test_jax_agrees_with_tensorflow(audit, noisy, monkeypatch):
    monkeypatch.setattr(hardware, "cpu_precision", lambda: "float32")
    usual = audit(noisy)
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    for probe, expected in zip(audit(noisy).probes, usual.probes, strict=True):
        assert (probe.verdict, probe.accuracy) == (expected.verdict, pytest.approx(expected.accuracy, abs=0.02))


def test_a_weights_file_gives_the_fetched_weights_figures(audit, noisy, cache_dir, tmp_path):
    pairs = zip(LAYERS, load_weights("imagenet", 7, Cache(cache_dir)), strict=True)
    tensors = {
        f"features.{layer.number}.{part}": array
        for layer, pair in pairs
        for part, array in zip(("weight", "bias"), pair, strict=True)
    }
    save_file(tensors, tmp_path / "vgg.safetensors")
    assert audit(noisy, weights=tmp_path / "vgg.safetensors", cache_dir=tmp_path).probes == audit(noisy).probes
    assert not (tmp_path / "weights").exists()
    assert "expected imagenet, random, or a safetensors file" in audit(noisy, weights="typo").error


def test_a_damaged_copy_of_the_weights_is_fetched_again(tmp_path):
    ((kernel, _),) = load_weights("imagenet", 1, Cache(tmp_path))
    (kept,) = (tmp_path / "weights").iterdir()
    kept.write_bytes(bytes(kept.stat().st_size))
    np.testing.assert_array_equal(load_weights("imagenet", 1, Cache(tmp_path))[0][0], kernel)


@pytest.mark.parametrize("problem", ["offline", "wrong bytes"])
def test_without_the_weights_the_error_gives_the_ways_out(gate, pytester, monkeypatch, clean, problem):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(206)
            self.end_headers()
            self.wfile.write(bytes(7168))

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_OFFLINE", str(int(problem == "offline")))
        run = gate(dataset=clean, cache_dir=pytester.path / "cache", subprocess=True)
        hub.shutdown()
    assert (run.status, run.report["verdict"]) == (1, "error")
    assert "--biasgate-weights=FILE" in run.report["error"]
    assert "--biasgate-weights=random" in run.report["error"]


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine may have a GPU")
def test_asking_for_a_gpu_that_is_not_there_is_an_error(audit, clean):
    assert audit(clean).passed
    assert "sees no GPU" in audit(clean, device="gpu").error
