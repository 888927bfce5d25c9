"""No-data values do not set the scale of deep images, and an image that the scale hides is not counted as seen."""

import numpy as np
import pytest
from forms import dicom, put, tiff
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import labelled, shots, stamped

from pytest_biasgate import Dataset
from pytest_biasgate.images.decoding import decode, survey
from pytest_biasgate.images.picture import Unreadable, as_picture
from pytest_biasgate.images.scale import FLATTENED, OUT_OF_RANGE, Scale

GREY = shots("gear")[0][..., 1]
FLOAT = np.finfo(np.float32)
PLACES = {"one pixel": np.s_[64, 64], "a few": np.s_[40:100:20, 64], "most": np.s_[24:, 24:]}


def as_floats(grey):
    return grey / np.float32(255)


def as_twelve_bits(grey):
    return grey.astype(np.uint16) * 16


def holed(pixels, place, value):
    pixels = pixels.copy()
    pixels[PLACES[place]] = value
    return pixels


def scale_of(*contents):
    return Scale.covering(data for _, data in map(survey, contents) if data)


def shown(content, scale):
    return as_picture(decode(content), scale, None, 0).pixels


def gdal(pixels, no_data):
    return tiff(pixels, extratags=[("GDAL_NODATA", "s", 0, str(no_data))])


FILES = {
    "float limit": lambda grey: tiff(holed(as_floats(grey), "one pixel", FLOAT.min)),
    "-9999 area": lambda grey: tiff(holed(as_floats(grey), "most", -9999)),
    "hot pixels": lambda grey: tiff(holed(as_twelve_bits(grey), "a few", [65535, 41000, 52000])),
    "DICOM padding": lambda grey: dicom(holed(as_twelve_bits(grey), "most", 60000), 16, PixelPaddingValue=60000),
}
WHOLE_FILES = {
    "float limit": lambda grey: tiff(as_floats(grey)),
    "-9999 area": lambda grey: tiff(as_floats(grey)),
    "hot pixels": lambda grey: tiff(as_twelve_bits(grey)),
    "DICOM padding": lambda grey: dicom(as_twelve_bits(grey), 16),
}


@pytest.mark.parametrize(("faulty", "verdict"), [("nut", "biased"), (None, "pass")])
@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("kind", FILES)
def test_no_data_does_not_change_the_verdict(gate, pytester, kind, every, faulty, verdict):
    for n, (image, label) in enumerate(zip(*labelled(faulty=faulty, fault=stamped), strict=True)):
        encode = FILES[kind] if n % every == 0 else WHOLE_FILES[kind]
        put(pytester.path / "data" / label / f"{n}.tif", encode(image[..., 1]))
    report = gate(dataset="data", probes="margin").report
    assert (report["verdict"], report["images_used"], report["skipped"]) == (verdict, 180, [])


def test_a_stamp_in_a_no_data_value_is_still_seen(audit):
    images, labels = labelled()
    images = as_twelve_bits(np.array(images)[..., 1])
    images[90:, stamped(np.zeros_like(GREY)) > 0] = 65535
    assert audit(Dataset.from_arrays(images, labels), probes="margin").verdict == "biased"


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.sampled_from([1, 255, 4095]),
    st.lists(
        st.tuples(
            st.sampled_from(list(PLACES)),
            st.sampled_from([FLOAT.min, FLOAT.max, -32768, -99999, 65535, -1e20, np.nan, np.inf, -np.inf]),
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_no_data_is_black_or_white_and_moves_no_other_pixel(white, holes):
    whole = damaged = as_floats(GREY) * white
    whole[0, :9] = white
    for place, value in holes:
        damaged = holed(damaged, place, value)
    scale = scale_of(whole)
    assert scale_of(damaged) == scale
    expected = np.where(damaged == whole, shown(whole, scale), np.where(damaged > 0, 255, 0))
    np.testing.assert_array_equal(shown(damaged, scale), expected)


SIGNED = as_twelve_bits(GREY).astype(np.int16)
PADDED_WITH_A_RANGE = holed(holed(SIGNED, "most", -2000), "a few", -1500)


@pytest.mark.parametrize(
    ("content", "white", "hole"),
    [
        (holed(as_floats(GREY), "most", 255), 1, 255),
        (holed(as_floats(GREY).astype(np.float64), "most", np.finfo(np.float64).min), 1, 0),
        (gdal(holed(as_floats(GREY), "most", -1.1), -1.1), 1, 0),
        (gdal(holed(as_twelve_bits(GREY), "most", 5000), 5000), 4095, 255),
        (dicom(holed(SIGNED, "most", -2000), 16, PixelPaddingValue=-2000), 4095, 0),
        (dicom(holed(SIGNED, "most", -2000), 16, PixelPaddingValue=-2000, RescaleSlope=2, RescaleIntercept=0), 8191, 0),
        (dicom(PADDED_WITH_A_RANGE, 16, PixelPaddingValue=-2000, PixelPaddingRangeLimit=-1500), 4095, 0),
    ],
    ids=lambda _: "",
)
def test_declared_and_unusual_no_data(content, white, hole):
    assert scale_of(content) == (0, white)
    assert (shown(content, Scale(0, white))[PLACES["most"]] == hole).all()


def star_field():
    rows, columns = np.mgrid[:128, :128]
    star = 50_000 * np.exp(-((rows - 60.3) ** 2 + (columns - 70.6) ** 2) / 3)
    return (star + np.random.default_rng(0).normal(100, 5, star.shape)).astype(np.uint16)


@pytest.mark.parametrize(
    ("image", "scale"),
    [
        (holed(GREY.astype(np.uint16) * 200, "most", 65535), (0, 65535)),
        (holed(GREY.astype(np.uint16) * 30 + 24_000, "most", 0), (0, 32767)),
        (holed(SIGNED // 2 - 1024, "most", -3024), (-3024, int(SIGNED[:24].max()) // 2 - 1024)),
        (holed(np.zeros((128, 128), np.uint16), "a few", [900, 1000, 700]), (0, 1023)),
        (star_field(), (0, 65535)),
    ],
    ids=["saturated", "black backdrop", "CT", "sparse", "stars"],
)
def test_ordinary_extremes_are_data(image, scale):
    assert scale_of(image) == pytest.approx(scale, abs=100)


@pytest.mark.parametrize("convert", [lambda grey: as_floats(grey) / 10**4, lambda grey: 290 + as_floats(grey)])
def test_data_that_fills_little_of_its_type_gets_a_scale_that_fits(audit, convert):
    images, labels = labelled(faulty="nut", fault=stamped)
    report = audit(Dataset.from_arrays(convert(np.array(images)[..., 1]), labels), probes="margin")
    assert (report.verdict, report.images_used) == ("biased", 180)


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (as_floats(GREY) / 255, FLATTENED),
        (holed(as_floats(GREY) / 255, "most", -9999), FLATTENED),
        (as_floats(GREY) * 255, OUT_OF_RANGE),
        (as_floats(GREY) + 2, OUT_OF_RANGE),
        (as_floats(GREY) - 2, OUT_OF_RANGE),
    ],
)
def test_an_image_that_the_scale_hides_is_refused(image, reason):
    with pytest.raises(Unreadable, match=reason):
        shown(image, Scale(0, 1))


@pytest.mark.parametrize(("value", "level"), [(0.5, 127.5), (np.nan, 0), (-9999, 0), (65535, 255)])
def test_a_blank_frame_has_nothing_to_hide(value, level):
    assert (shown(np.full((32, 32), value, np.float32), Scale(0, 1)) == level).all()


def test_mixed_units_do_not_pass(gate, pytester):
    for n, (image, label) in enumerate(zip(*labelled(faulty="nut", fault=stamped), strict=True)):
        unit = 255 if n % 5 == 0 else 1
        put(pytester.path / "data" / label / f"{n}.tif", tiff(as_floats(image[..., 1]) * unit))
    run = gate(dataset="data", probes="margin")
    assert run.report["verdict"] == "error"
    assert "store every image in the same units" in run.prose
