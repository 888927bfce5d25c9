"""Each region and filter against an independent calculation."""

import numpy as np
import pytest
from conftest import DEFAULT_PROBES
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import as_bytes
from scipy import ndimage

from pytest_biasgate.images.decoding import decode
from pytest_biasgate.images.picture import as_picture
from pytest_biasgate.probes import margin
from pytest_biasgate.probes.noise import grain
from pytest_biasgate.probes.views import as_rgb
from pytest_biasgate.registry import Registry

CATALOGUE = Registry().catalogue()
IMAGE = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
CORNER = IMAGE[:20, :20]
GREY = CORNER @ [0.299, 0.587, 0.114]


def picture(pixels, seed=0):
    return as_picture(decode(pixels), None, None, seed)


def views(name, pixels=IMAGE, seed=0, whole=False):
    return [view.cut(picture(pixels, seed)) for view in CATALOGUE.probe(name, whole=whole).views]


def tiles(pixels, side):
    return [
        pixels[y : y + side, x : x + side].tobytes()
        for y in range(0, len(pixels), side)
        for x in range(0, len(pixels), side)
    ]


def test_corners_are_at_the_files_own_resolution():
    large = np.tile(IMAGE, (3, 4, 1))
    np.testing.assert_array_equal(views("crop", large), [CORNER])
    np.testing.assert_array_equal(views("crop:50"), [IMAGE[:50, :50]])
    np.testing.assert_array_equal(views("corners"), [IMAGE[:20, 204:], IMAGE[204:, :20], IMAGE[204:, 204:]])
    np.testing.assert_array_equal(views("full"), [IMAGE])


def test_the_patch_shrinks_with_a_small_image():
    np.testing.assert_array_equal(views("crop", IMAGE[:32, :32]), [IMAGE[:5, :5].repeat(4, 0).repeat(4, 1)])


@pytest.mark.parametrize("side", [1, 16, 32])
def test_a_whole_scramble_is_a_fresh_shuffle_of_the_tiles(side):
    (first,), (again,), (other,) = (views(f"scramble:{side}", seed=seed, whole=True) for seed in (1, 1, 2))
    assert sorted(tiles(first, side)) == sorted(tiles(IMAGE, side))
    assert tiles(first, side) == tiles(again, side) != tiles(other, side)


@pytest.mark.parametrize(("side", "count"), [(16, 16), (32, 9)])
def test_a_scramble_window_holds_distinct_tiles_at_half_size(side, count):
    small = IMAGE[:112, :112]
    shown = tiles(views(f"scramble:{side}", small.repeat(2, 0).repeat(2, 1))[0], side // 2)
    assert len(set(shown)) == count
    assert set(shown) <= set(tiles(small, side // 2))


def test_scrambled_pixels_keep_the_tones_and_drop_a_local_mark():
    image = IMAGE // 4 + 50
    image[100:103, 40:180] = 255
    (window,) = views("scramble:1", image)
    assert window.max() <= 113
    assert window.mean() == pytest.approx(81.5, abs=1.5)


def test_grey_and_median():
    np.testing.assert_allclose(views("crop+grey")[0], GREY, atol=1e-3)
    np.testing.assert_array_equal(views("crop+median")[0], ndimage.median_filter(CORNER, (5, 5, 1), mode="nearest"))


def test_haar_is_the_mean_of_each_square_and_never_wraps():
    np.testing.assert_allclose(views("crop+haar")[0], GREY.reshape(10, 2, 10, 2).mean(axis=(1, 3)), atol=1e-3)
    np.testing.assert_allclose(views("crop+haar", np.full_like(IMAGE, 255))[0], 255, atol=1e-3)


def test_daubechies():
    taps = np.array([1 - 3**0.5, 3 - 3**0.5, 3 + 3**0.5, 1 + 3**0.5]) / 32**0.5
    band = np.pad(GREY, 3, "symmetric")
    for axis in (0, 1):
        band = np.apply_along_axis(lambda line: np.convolve(line, taps, "valid")[1::2], axis, band)
    np.testing.assert_allclose(views("crop+db2")[0], band / 2, atol=1e-3)


def test_fourier_is_centred_and_finite_on_a_blank_patch():
    waves = np.exp(-2j * np.pi * np.outer(np.arange(20) - 10, np.arange(20)) / 20)
    np.testing.assert_allclose(views("crop+fourier")[0], 20 * np.log1p(np.abs(waves @ GREY @ waves.T)), atol=0.01)
    np.testing.assert_array_equal(views("crop+fourier", np.zeros_like(IMAGE))[0], 0)


def test_filters_apply_in_order():
    smooth = ndimage.median_filter(CORNER, (5, 5, 1), mode="nearest") @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(views("crop+median+haar")[0], smooth.reshape(10, 2, 10, 2).mean(axis=(1, 3)), atol=1e-3)


def test_full_image_filters_come_before_any_shrinking():
    assert views("full+haar", np.tile(IMAGE, (3, 3, 1)))[0].shape == (336, 336)


def test_noise_shows_what_a_median_removes():
    tile = 100 + IMAGE[:16, :16] % 7
    residual = tile.astype(float) - ndimage.median_filter(tile, (5, 5, 1))
    expected = 128 + 36 * np.arcsinh(4 * residual.clip(-4, 4))[2:-2, 2:-2]
    np.testing.assert_allclose(views("noise", np.tile(tile, (14, 14, 1)))[0], np.tile(expected, (2, 2, 1)), atol=1e-3)


@pytest.mark.parametrize("sigma", [1.5, 6])
def test_noise_sigma_is_the_real_one(sigma):
    image = as_bytes(np.random.default_rng(0).normal(120, sigma, (224, 224)))
    assert grain(picture(image)).noise == pytest.approx(sigma, rel=0.2)


@pytest.mark.parametrize("name", ["margin", "noise", "levels", "corners"])
def test_the_middle_of_the_image_is_never_seen(name):
    other = IMAGE.copy()
    other[72:152, 72:152] = 0
    for before, after in zip(views(name), views(name, other), strict=True):
        np.testing.assert_array_equal(before, after)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    height=st.sampled_from([1, 2, 7, 19, 32, 63, 64, 65, 130, 900]),
    width=st.sampled_from([1, 3, 16, 33, 64, 79, 300]),
    level=st.sampled_from([0, 1, 255]),
    deep=st.booleans(),
    name=st.sampled_from([*DEFAULT_PROBES[:-1], "scramble:7", "corners:9"]),
    filters=st.sampled_from(["", "+grey", "+fourier+median", "+sym4+haar"]),
)
def test_any_probe_on_any_image_gives_finite_views_of_one_shape(height, width, level, deep, name, filters):
    image = np.random.default_rng(0).integers(0, level + 1, (height, width), np.uint16 if deep else np.uint8)
    for view, usual in zip(views(name + filters, image), views(name + filters), strict=True):
        assert np.shape(view)[:2] == np.shape(usual)[:2]
        assert np.isfinite(view).all()


@pytest.mark.parametrize("name", [*DEFAULT_PROBES[:-1], "crop+grey", "crop+fourier", "full", "noise+median"])
def test_a_grey_image_gives_the_views_of_its_rgb_twin(name):
    for view, twin in zip(views(name, IMAGE[..., 0]), views(name, IMAGE[..., [0, 0, 0]]), strict=True):
        np.testing.assert_allclose(view if np.ndim(view) == np.ndim(twin) else as_rgb(view), twin, atol=0.01)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(height=st.integers(64, 400), width=st.integers(64, 400))
def test_the_margin_is_the_same_when_read_in_bands(height, width):
    image = np.tile(IMAGE, (2, 2, 1))[:height, :width]
    whole = views("margin", image)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(margin, "_PIXELS_AT_ONCE", 0)
        np.testing.assert_array_equal(views("margin", image), whole)
