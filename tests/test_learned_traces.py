import functools
import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from scenes import as_bytes, encoded, labelled, recompressed, shots

from pytest_biasgate.images.decoding import decode
from pytest_biasgate.images.picture import as_picture
from pytest_biasgate.stats.folds import Design, cross_validation
from pytest_biasgate.traces import network, twins
from pytest_biasgate.traces.learned import LEARNED, TRACES
from pytest_biasgate.traces.texture import GRAIN

LIMIT = 0.15
COUNT, AFFECTED = 80, 20


def measured(contents):
    return np.array([LEARNED.view.cut(as_picture(decode(content), None, None, 0)) for content in contents])


def detected(contents):
    rows = np.arange(len(contents))
    return {found.trace.name: found for found in LEARNED.detect(measured(contents), cross_validation(rows % 2, rows))}


def gaps(contents, labels):
    """The traces whose share differs between classes by more than the limit."""
    labels = np.array(labels)
    shares = {
        name: [np.mean(found.carried[labels == label] == 1) for label in set(labels)]
        for name, found in detected(contents).items()
    }
    return {name for name, own in shares.items() if np.ptp(own) > LIMIT}


@functools.cache
def leaves():
    """Overlapping discs, shrunk: edges at every scale, as in a photograph."""
    random = np.random.default_rng(0)
    images = []
    for _ in range(COUNT):
        canvas = np.full((320, 320, 3), 128, np.uint8)
        for radius in np.sort(3 / random.uniform(0.03, 1, 300))[::-1]:
            colour = random.uniform(40, 200) * random.uniform(0.85, 1.15, 3)
            cv2.circle(canvas, random.integers(0, 320, 2).tolist(), int(radius), colour.tolist(), -1)
        grainy = as_bytes(canvas + random.normal(0, 2, (320, 320, 1)))
        images.append(np.asarray(Image.fromarray(grainy).resize((128, 128), Image.BICUBIC)))
    return images


def filtered(image_filter):
    return lambda image, _: np.asarray(Image.fromarray(image).filter(image_filter))


def upscaled(side, method):
    return lambda image, _: np.asarray(Image.fromarray(image).resize((side, side)).resize((128, 128), method))


FAULTS = {
    "gaussian noise": ("noisy", lambda image, random: as_bytes(image + random.normal(0, 5, image.shape))),
    "shot noise": ("noisy", lambda image, random: as_bytes(random.poisson(image * 3.0) / 3)),
    "salt": ("noisy", lambda image, random: np.where(random.random((128, 128, 1)) < 0.01, np.uint8(255), image)),
    "rows": ("striped", lambda image, random: as_bytes(image + random.normal(0, 3, (128, 1, 1)))),
    "nearest": ("upscaled", upscaled(64, Image.NEAREST)),
    "lanczos": ("upscaled", upscaled(72, Image.LANCZOS)),
    "blur": ("blurred", filtered(ImageFilter.GaussianBlur(1.5))),
    "median": ("denoised", filtered(ImageFilter.MedianFilter(3))),
    "unsharp mask": ("sharpened", filtered(ImageFilter.UnsharpMask(1.5, 150, 0))),
    "jpeg": ("compressed", lambda image, _: recompressed(image, 50)),
}


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_quarter_is_named_and_its_files_are_found(fault, form):
    name, change = FAULTS[fault]
    random = np.random.default_rng(0)
    images = [change(image, random) for image in leaves()[:AFFECTED]] + leaves()[AFFECTED:]
    flagged = {
        name: found.carried == 1 for name, found in detected([encoded(i, form, quality=95) for i in images]).items()
    }
    assert max(flagged, key=lambda name: flagged[name][:AFFECTED].sum()) == name
    assert 2 * flagged[name][:AFFECTED].sum() / (flagged[name].sum() + AFFECTED) >= 0.85


def test_a_noisier_camera_is_found_and_a_fair_set_shows_no_gap():
    assert "noisy" in gaps(*labelled(faulty="nut"))
    assert not gaps(*labelled())


def test_a_file_is_not_blamed_for_its_own_compression():
    files = [encoded(image, "JPEG", quality=75) for image in leaves()[:40]] + [encoded(i) for i in leaves()[40:]]
    assert "compressed" not in gaps(files, [0] * 40 + [1] * 40)


def plates(texture, noise, random):
    plate = 110 + np.linspace(-30, 30, 128) + cv2.GaussianBlur(random.normal(0, texture, (128, 128)), (0, 0), 1)
    return as_bytes(plate + random.normal(0, noise, (120, 128, 128)))


@pytest.mark.parametrize("noise", [0.5, 1.5, 2])
@pytest.mark.parametrize("texture", [0, 10, 60])
def test_the_subject_on_a_fixed_rig_is_no_trace(texture, noise):
    random = np.random.default_rng(0)
    images = plates(texture, noise, random)
    for image in images[:40]:
        cv2.line(image, *random.integers(44, 84, (2, 2)).tolist(), 230, 2)
    middles = images[40:80, 40:88, 40:88]
    middles[:] = as_bytes(middles + random.normal(0, 12, middles.shape))
    assert not gaps(list(images), np.arange(120) // 40)


def test_a_second_source_is_found_where_every_image_is_noisy():
    random = np.random.default_rng(0)
    images = [*plates(0, 6, random)[:90], *plates(0, 12, random)[:30]]
    found = detected(images)["second-source"]
    assert found.carried.tolist() == [0] * 90 + [1] * 30
    assert found.in_others(measured([plates(0, 6, random)[0], plates(0, 12, random)[0]])).tolist() == [0, 1]


def test_files_outside_the_sample_get_the_same_answers():
    images, _ = labelled(faulty="nut", count=30)
    rows = measured(images[25:35])
    for found in detected(images).values():
        np.testing.assert_array_equal(found.in_others(rows), found.carried[25:35])


@pytest.mark.parametrize(
    "image",
    [
        shots("gear")[0][:32, :32],
        shots("gear")[0][:8],
        np.full((96, 96), 90, np.uint8),
        np.full((96, 96), 255, np.uint8),
    ],
    ids=["small", "thin", "flat", "saturated"],
)
def test_where_nothing_can_be_measured_there_is_no_answer(image):
    assert all(np.isnan(found.carried).all() for found in detected([image] * 4).values())


def test_a_deep_image_reads_as_its_bytes_do():
    grey = leaves()[0][..., 1]
    np.testing.assert_allclose(measured([grey.astype(np.uint16) * 257]), measured([grey]), atol=1e-4)


def test_a_large_image_is_read_at_its_own_resolution():
    clean = np.tile(leaves()[0], (16, 24, 1))
    noisy = as_bytes(clean + 5 * np.random.default_rng(0).standard_normal(clean.shape, np.float32))
    assert detected([clean, noisy])["noisy"].carried.tolist() == [0, 1]


def test_the_view_reaches_workers_and_the_traces_match_the_network():
    assert pickle.loads(pickle.dumps(LEARNED.view.cut)) is LEARNED.view.cut
    assert tuple(trace.name for trace in TRACES) == network.OUTPUTS


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([(), (3,)]), st.integers(2, 256))
def test_any_shape_is_measured_if_it_is_large_enough(height, width, channels, levels):
    image = np.random.default_rng(0).integers(0, levels, (height, width, *channels), np.uint8)
    (row,) = measured([image])
    assert np.isfinite(row).all() if min(height, width) >= 40 else np.isnan(row).all()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from([*twins.CHANGES.values(), twins.compressed]), st.booleans(), st.integers(0, 2**32))
def test_a_twin_differs_keeps_its_form_and_follows_its_seed(change, is_grey, seed):
    image = np.ascontiguousarray(leaves()[0][:61, :70, 0] if is_grey else leaves()[0][:61, :70])
    original = image.copy()
    twin, again = (change(image, np.random.default_rng(seed)) for _ in range(2))
    assert (twin.shape, twin.dtype) == (image.shape, np.uint8)
    assert np.array_equal(twin, again)
    assert np.array_equal(image, original)
    assert not np.array_equal(twin, image)


def test_one_treatment_that_scenes_name_differently_opens_no_gap():
    names = [trace.name for trace in TRACES]
    labels, odds = np.repeat([0, 1], 100), np.full((200, 2 * len(names) + len(GRAIN)), -8, np.float32)
    looks_sharpened = np.arange(200) % 100 < np.where(labels, 55, 20)
    for name, rows in (("sharpened", looks_sharpened), ("aliased", ~looks_sharpened)):
        odds[rows, names.index(name)] = odds[rows, len(names) + names.index(name)] = 8
    found = LEARNED.detect(odds, Design(labels, np.arange(200), labels * 0))
    assert {detection.trace.name: detection.carried.mean() for detection in found if detection.carried.any()} == {
        "aliased": 1
    }
