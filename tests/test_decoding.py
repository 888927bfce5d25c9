"""The pixels that each kind of file gives, and what becomes of files that give none."""

import os
import struct
import zlib

import cv2
import numpy as np
import pytest
from forms import dicom, put
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scenes import as_bytes, encoded, labelled, shots, write_dataset

from pytest_biasgate import Dataset
from pytest_biasgate.images.decoding import decode, own_decoding_rules, survey
from pytest_biasgate.images.picture import Unreadable, as_picture
from pytest_biasgate.images.scale import Scale
from pytest_biasgate.probes.views import as_rgb

IMAGE = shots("gear")[0][:, :96]
DEEP = np.arange(4096, dtype=np.uint16).reshape(64, 64)


def pixels(content, *others):
    with own_decoding_rules():
        ranges = [deep for _, deep in map(survey, (content, *others)) if deep]
        return as_picture(decode(content), Scale.covering(ranges) if ranges else None, None, 0).pixels


@pytest.mark.parametrize(("mode", "options"), [("RGB", {"progressive": True}), ("CMYK", {})])
def test_jpeg(mode, options):
    content = encoded(Image.fromarray(IMAGE).convert(mode), "JPEG", quality=98, **options)
    assert np.abs(pixels(content) - IMAGE.astype(float)).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("form", ["PNG", "TIFF"])
def test_exif_rotation(orientation, form):
    image = Image.fromarray(IMAGE)
    image.getexif()[274] = orientation
    np.testing.assert_array_equal(pixels(encoded(image, form, exif=image.getexif())), ImageOps.exif_transpose(image))


@pytest.mark.filterwarnings("error")
def test_broken_exif_is_no_error():
    assert pixels(encoded(IMAGE, "JPEG", exif=b"Exif\0\0MM\0*\0\0\0\x08\xff\xffbroken")).shape == IMAGE.shape


def test_a_transparent_corner_is_not_black():
    kept = np.dstack([IMAGE, np.full(IMAGE.shape[:2], 255, np.uint8)])
    kept[:20, :20, 3] = 0
    np.testing.assert_array_equal(pixels(encoded(kept)), IMAGE)
    kept[:20, :20] = 0
    assert (pixels(encoded(kept))[:20, :20] == 255).all()


@pytest.mark.parametrize(
    "content",
    [
        encoded(DEEP),
        encoded(DEEP, "TIFF"),
        encoded(DEEP.astype(">u2"), "TIFF"),
        encoded(DEEP, "PPM"),
        encoded((DEEP / 4095).astype(np.float32), "TIFF"),
        *(cv2.imencode(suffix, cv2.merge([DEEP] * 3))[1].tobytes() for suffix in (".png", ".tiff", ".ppm")),
        dicom(DEEP),
        dicom(4095 - DEEP, photometric="MONOCHROME1"),
        dicom(DEEP, RescaleSlope=2, RescaleIntercept=-1024),
        DEEP.astype(np.int16) - 1024,
    ],
    ids=lambda _: "",
)
def test_deep_images_keep_every_level(content):
    np.testing.assert_allclose(as_rgb(pixels(content))[..., 1], DEEP * (255 / 4095), atol=1e-3)


def test_deep_colour_keeps_its_channel_order():
    content = cv2.imencode(".png", cv2.merge([DEEP * 0, DEEP * 0, DEEP]))[1].tobytes()
    assert pixels(content)[-1, -1].tolist() == pytest.approx([255, 0, 0])


def test_deep_images_are_not_stretched_one_by_one():
    assert pixels(encoded(DEEP // 4), encoded(DEEP)).max() == pytest.approx(1023 * 255 / 4095)


def test_noise_finer_than_eight_bits_is_caught(audit):
    random = np.random.default_rng(0)
    sigmas = np.repeat([1.0, 3.0], 80)[:, None, None]
    images = random.normal(random.uniform(500, 3500, sigmas.shape), sigmas, (160, 96, 96)).astype(np.uint16)
    report = audit(Dataset.from_arrays(images, ["a"] * 80 + ["b"] * 80))
    assert (report.verdict, report.diagnosis.cues[0].name) == ("biased", "noise")


def test_dicom_patients_are_groups_and_never_printed(gate, pytester):
    for n, (image, label) in enumerate(zip(*labelled(), strict=True)):
        tags = {
            "PatientID": f"SECRET{n // 2}",
            "Manufacturer": "Acme",
            "ViewPosition": "AP" if label == "nut" else "PA",
        }
        put(pytester.path / "scans" / label / f"{n}.dcm", dicom(image[..., 0].astype(np.uint16) * 16, **tags))
    run = gate("--biasgate-report=html:page.html", dataset="scans")
    assert run.probe("metadata")["verdict"] == "biased"
    assert "view " in run.report["diagnosis"]["cues"][0]["figures"][0]
    assert run.probe("crop")["ungrouped_accuracy"] is not None
    assert "SECRET" not in run.output + str(run.report) + (pytester.path / "page.html").read_text()


def test_mixed_and_tiny_sizes_and_odd_names(gate, pytester):
    random = np.random.default_rng(0)
    for n in range(200):
        image = as_bytes(random.uniform(0, 255, (*random.choice([1, 9, 40, 100, 300], 2), 3)))
        put(pytester.path / "data" / ("猫", "chien é")[n % 2] / f"{n}.png", encoded(image))
    put(pytester.path / "data" / "猫" / os.fsdecode(b"caf\xe9.png"), b"")
    run = gate("--biasgate-report=html:page.html", "--biasgate-report=markdown:page.md", dataset="data")
    assert (run.report["verdict"], run.report["images_used"]) == ("pass", 200)


def huge_png(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (encoded(IMAGE, "JPEG")[:-400], "truncated or damaged"),
        (b"<html>", "not an image"),
        (huge_png(12_000), "12000×12000 is over the limit of 120 megapixels"),
        (huge_png(60_000), "over the limit of 120 megapixels"),
        (None, "missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stray_bad_file_is_named_and_many_are_an_error(audit, tmp_path, content, reason):
    write_dataset(tmp_path)

    def add(name):
        (tmp_path / "nut" / name).symlink_to("gone") if content is None else put(tmp_path / "nut" / name, content)

    add("bad.jpg")
    report = audit(tmp_path)
    assert report.passed
    assert [(file.path, file.reason) for file in report.skipped] == [("nut/bad.jpg", reason)]
    for number in range(5):
        add(f"bad{number}.jpg")
    report = audit(tmp_path)
    assert (report.verdict, len(report.skipped)) == ("error", 6)
    assert f"6 of the 96 files read from class 'nut' cannot be used ({reason})" in report.error


def test_lfs_pointers_name_lfs_and_the_fix(audit, tmp_path):
    for name in ("cat/1.png", "dog/subject.happy"):
        put(tmp_path / name, b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    assert "Git LFS" in audit(tmp_path).error
    assert "git lfs pull" in audit(tmp_path).error


def test_only_the_sampled_files_are_opened(audit):
    opened = set()

    class Images(list):
        def __getitem__(self, row):
            opened.add(row)
            return super().__getitem__(row)

    images, labels = labelled()
    assert audit(Dataset.from_arrays(Images(images), labels), max_images=40).images_used == len(opened) == 40


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "WEBP", "PPM"]),
    st.integers(0, 400),
    st.binary(max_size=4),
    st.booleans(),
)
def test_a_damaged_file_gives_pixels_or_a_reason(form, at, junk, is_cut):
    content = encoded(IMAGE[:24, :24], form)
    try:
        outcome = pixels(content[:at] + junk + (b"" if is_cut else content[at + len(junk) :])).shape[2]
    except Unreadable as reason:
        outcome = str(reason)
    assert outcome in (3, "empty", "not an image", "truncated or damaged") or "megapixels" in outcome


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "I;16", "F"])
def test_a_large_image_arrives_whole(mode):
    image = Image.fromarray(np.tile(IMAGE[..., 0], (7, 9))).convert(mode)
    np.testing.assert_array_equal(decode(encoded(image, "TIFF")).pixels, image)
