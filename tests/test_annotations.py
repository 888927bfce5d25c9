"""COCO, YOLO, Pascal VOC and masks, as they are published."""

import cv2
import numpy as np
import pytest
from annotated import (
    HEIGHT,
    NAMES,
    WIDTH,
    cats_and_dogs,
    coco_of,
    few,
    mask_of,
    write_shots,
    write_voc,
    write_yolo,
    written,
)
from pycocotools import mask as run_lengths
from test_accounting import refusal

from pytest_biasgate import BiasgateError, load_dataset
from pytest_biasgate.names import name_of

FEW = few()
MANY = cats_and_dogs(each=12)
LABELS = {"a": "cat", "b": "dog", "c": "cat|dog", "d": ""}


def by_stem(dataset, field="label"):
    return {entry.path.rpartition("/")[2].partition(".")[0]: getattr(entry, field) for entry in dataset.entries}


def assert_hides(dataset, path, mask):
    """All of the subject, and no more than a thin rim."""
    ((_, place),) = dataset.subjects([path])
    hidden = cv2.resize(place.view(np.uint8), (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST_EXACT) > 0
    assert hidden[mask > 0].all()
    assert not hidden[cv2.dilate(mask, np.ones((11, 11), np.uint8)) == 0].any()


def roboflow_coco(root):
    for split, shots in {"train": FEW[:3], "valid": FEW[3:]}.items():
        written(write_shots(root / split, shots) / "_annotations.coco.json", coco_of(shots))


def official_coco(root):
    for split, shots in {"train2017": FEW[:3], "val2017": FEW[3:]}.items():
        write_shots(root / split, shots)
        written(root / f"annotations/instances_{split}.json", coco_of(shots))
        written(root / f"annotations/person_keypoints_{split}.json", coco_of(shots) | {"annotations": []})
        written(root / f"annotations/captions_{split}.json", {"images": [], "annotations": []})
    write_shots(root / "test2017", MANY)


def coco_from_another_machine(root):
    write_shots(root / "images", FEW)
    written(root / "train.json", coco_of(FEW[:3], "C:\\data\\pictures\\"))
    written(root / "val.json", coco_of(FEW[3:]))
    written(root / "all.json", coco_of(FEW))
    written(root / "info.json", {"images": [1, 2]})


def roboflow_yolo(root):
    for split, shots in {"train": FEW[:3], "valid": FEW[3:]}.items():
        write_shots(root / split / "images", shots)
        write_yolo(root / split / "labels", shots)
    written(root / "data.yaml", "train: ../train/images\nval: ../valid/images\nnames: ['cat', 'dog']")
    written(root / "README.roboflow.txt", "Exported today")


def ultralytics(root):
    for folder, shots in {"monday": FEW[:3], "friday": FEW[3:]}.items():
        write_shots(root / "images" / folder, shots)
        write_yolo(root / "labels" / folder, shots)
    written(root / "pets.yaml", "path: /far/away\ntrain: images/monday\nval: images/friday\nnames: {0: cat, 1: dog}")


def darknet(root):
    write_yolo(write_shots(root / "obj", FEW), FEW)
    written(root / "obj.names", "cat\ndog\n")
    written(root / "train.txt", "data/obj/a.png\ndata/obj/b.png\ndata/obj/c.png\n")
    written(root / "valid.txt", "data/obj/d.png\n")


def vocdevkit(root):
    year = root / "VOCdevkit/VOC2012"
    write_shots(year / "JPEGImages", FEW, "jpg")
    write_voc(year / "Annotations", FEW)
    written(year / "SegmentationClass/a.png", mask_of(FEW[0], 8))
    for name, lines in {"train": "a\nb\nc", "val": "d", "trainval": "a\nb\nc\nd", "cat_train": "a 1\nb -1"}.items():
        written(year / f"ImageSets/Main/{name}.txt", lines)


def xml_beside_images_without_sizes(root):
    for split, shots in {"train": FEW[:3], "val": FEW[3:]}.items():
        write_voc(write_shots(root / split, shots), shots, size=(0, 0))


def xml_with_a_table_for_each_split(root):
    write_shots(root / "images", FEW)
    write_voc(root / "annotations", FEW)
    for name, shots in {"all": FEW, "train": FEW[:3], "val": FEW[3:]}.items():
        written(
            root / f"data/{name}_labels.csv", "filename,class\n" + "".join(f"{each.name}.png,pet\n" for each in shots)
        )


def keras_lists(root):
    for split, shots in {"train": FEW[:3], "valid": FEW[3:]}.items():
        lines = [
            " ".join([f"{each.name}.png", *(f"{joined(sides)},{NAMES.index(label)}" for label, *sides in each.objects)])
            for each in shots
        ]
        written(write_shots(root / split, shots) / "_annotations.txt", "\n".join(lines))
        written(root / split / "_classes.txt", "cat\ndog")


def joined(numbers):
    return ",".join(map(str, numbers))


def two_formats_that_agree(root):
    roboflow_coco(root)
    write_yolo(root / "train", FEW[:3])


@pytest.mark.parametrize(
    ("layout", "form"),
    [
        (roboflow_coco, "COCO"),
        (official_coco, "COCO"),
        (coco_from_another_machine, "COCO"),
        (two_formats_that_agree, "COCO"),
        (roboflow_yolo, "YOLO"),
        (ultralytics, "YOLO"),
        (darknet, "YOLO"),
        (keras_lists, "Keras YOLO"),
        (vocdevkit, "Pascal VOC"),
        (xml_beside_images_without_sizes, "Pascal VOC"),
        (xml_with_a_table_for_each_split, "Pascal VOC"),
    ],
)
def test_a_folder_is_read_with_no_setting(tmp_path, layout, form):
    layout(tmp_path)
    dataset = load_dataset(tmp_path)
    assert by_stem(dataset) == LABELS
    assert by_stem(dataset, "split") == {"a": "train", "b": "train", "c": "train", "d": "val"}
    assert dataset.classes == {"cat": 2, "dog": 2}
    assert form in " ".join(dataset.reading)
    assert all(file.stake == "nothing" for file in dataset.skipped)
    for each in FEW:
        assert_hides(dataset, by_stem(dataset, "path")[each.name], mask_of(each))


@pytest.mark.parametrize(
    ("layout", "file", "stems"),
    [
        (official_coco, "annotations/instances_train2017.json", "abc"),
        (roboflow_coco, "train/_annotations.coco.json", "abc"),
        (roboflow_yolo, "data.yaml", "abcd"),
        (ultralytics, "pets.yaml", "abcd"),
        (darknet, "obj.names", "abcd"),
        (keras_lists, "train/_annotations.txt", "abc"),
        (vocdevkit, "VOCdevkit/VOC2012/ImageSets/Main/train.txt", "abc"),
    ],
)
def test_a_file_is_read_by_name(tmp_path, layout, file, stems):
    layout(tmp_path)
    dataset = load_dataset(tmp_path / file)
    assert by_stem(dataset) == {stem: LABELS[stem] for stem in stems}
    assert all(file.stake == "nothing" for file in dataset.skipped)
    assert_hides(dataset, by_stem(dataset, "path")["c"], mask_of(FEW[2]))


def test_a_file_far_from_its_images(tmp_path):
    file = written(tmp_path / "export/result.json", coco_of(FEW))
    write_shots(tmp_path / "pictures", FEW)
    with pytest.raises(BiasgateError, match="--biasgate-images"):
        load_dataset(file)
    assert by_stem(load_dataset(file, images=tmp_path / "pictures")) == LABELS


def test_a_yaml_file_leads_to_its_folder_and_keeps_odd_names(tmp_path):
    ultralytics(tmp_path / "sets/pets")
    file = written(tmp_path / "configs/pets.yaml", "path: ../sets/pets\ntrain: images/monday\nnames: [no, 010]")
    assert by_stem(load_dataset(file)) == {"a": "no", "b": "010", "c": "010|no"}


def test_splits_may_repeat_the_names_of_images(tmp_path):
    for split, each in {"train": FEW[0], "val": FEW[1]}.items():
        write_shots(tmp_path / split, [each._replace(name="1")])
        written(tmp_path / f"annotations/{split}.json", coco_of([each._replace(name="1")]))
    assert {entry.path: entry.label for entry in load_dataset(tmp_path).entries} == {
        "train/1.png": "cat",
        "val/1.png": "dog",
    }


TRIANGLE = [10, 10, 100, 20, 30, 80]
TRIANGLE_MASK = cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), [np.reshape(TRIANGLE, (3, 2))], 1)
_CHANGES = np.flatnonzero(np.diff(TRIANGLE_MASK.T.ravel(), prepend=0, append=2))


@pytest.mark.parametrize(
    "shape",
    [
        [TRIANGLE],
        TRIANGLE,
        {"size": [HEIGHT, WIDTH], "counts": np.diff(_CHANGES, prepend=0).tolist()},
        {"size": [HEIGHT, WIDTH], "counts": run_lengths.encode(np.asfortranarray(TRIANGLE_MASK))["counts"].decode()},
    ],
    ids=["polygon", "bare polygon", "run lengths", "compressed run lengths"],
)
def test_coco_outlines(tmp_path, shape):
    document = coco_of(FEW)
    document["annotations"][0]["segmentation"] = shape
    written(write_shots(tmp_path, FEW) / "coco.json", document)
    assert_hides(load_dataset(tmp_path), "a.png", TRIANGLE_MASK)


def test_yolo_polygons_and_keypoints(tmp_path):
    darknet(tmp_path)
    corners = (np.reshape(TRIANGLE, (3, 2)) / (WIDTH, HEIGHT)).ravel()
    written(tmp_path / "obj/a.txt", " ".join(map(str, [0, *corners])))
    assert_hides(load_dataset(tmp_path), "obj/a.png", TRIANGLE_MASK)
    written(tmp_path / "obj/a.txt", "0 0.1875 0.3125 0.25 0.375 0.9 0.9")
    written(tmp_path / "pose.yaml", "kpt_shape: [1, 2]\nnames: [cat, dog]")
    assert_hides(load_dataset(tmp_path), "obj/a.png", mask_of(FEW[0]))


@pytest.mark.parametrize("copy", ["train", "raw"])
def test_images_outside_the_folders_of_a_yaml_file_are_left_out(tmp_path, copy):
    for folder, shots in {"split/train": MANY[:16], "split/valid": MANY[16:], copy: MANY}.items():
        write_shots(tmp_path / folder / "images", shots)
        write_yolo(tmp_path / folder / "labels", shots)
    write_shots(tmp_path / "runs/detect", FEW)
    written(tmp_path / "data.yaml", "train: ./split/train/images\nval: ./split/valid/images\nnames: [cat, dog]")
    dataset = load_dataset(tmp_path)
    assert dataset.classes == {"cat": 12, "dog": 12}
    assert "Left out, since the YAML file names other folders: 28 images." in dataset.reading
    assert not refusal(dataset)


def test_a_class_that_lies_only_outside_those_folders_stops_the_gate(tmp_path):
    for folder, shots in {"monday": MANY[::2], "friday": MANY[1::2]}.items():
        write_yolo(write_shots(tmp_path / folder, shots), shots)
    written(tmp_path / "data.yaml", "train: monday\nnames: [cat, dog]")
    assert refusal(tmp_path).startswith("Class 'dog' has no images, and 12 left out (outside the YAML file's folders)")
    written(tmp_path / "data.yaml", "train: monday\nval: renamed\nnames: [cat, dog]")
    assert len(load_dataset(tmp_path)) == 24


# Tables of boxes

BOX_TABLES = {
    "no header": ("", "{path},{left},{top},{right},{bottom},{label}"),
    "header": (
        "filename,width,height,class,xmin,ymin,xmax,ymax",
        "{path},128,96,{label},{left},{top},{right},{bottom}",
    ),
    "a larger frame": (
        "filename,width,height,class,xmin,ymin,xmax,ymax",
        "{path},1280,960,{label},{left}0,{top}0,{right}0,{bottom}0",
    ),
    "sizes of boxes": ("file,x1,y1,x2,y2,width,height,pet", "{path},{left},{top},{right},{bottom},{w},{h},{label}"),
    "shares": ("image,XMin,XMax,YMin,YMax,label", "{path},{x1},{x2},{y1},{y2},{label}"),
}


def write_box_table(folder, shots, header, row):
    lines = [header]
    for each in shots:
        for label, left, top, right, bottom in each.objects:
            pixels = {"left": left, "top": top, "right": right, "bottom": bottom, "w": right - left, "h": bottom - top}
            shares = {"x1": left / WIDTH, "x2": right / WIDTH, "y1": top / HEIGHT, "y2": bottom / HEIGHT}
            lines.append(row.format(path=f"{each.name}.png", label=label, **pixels, **shares))
        if not each.objects:
            lines.append(f"{each.name}.png" + "," * row.count(","))
    return written(write_shots(folder, shots) / "_annotations.csv", "\n".join(lines))


@pytest.mark.parametrize("form", BOX_TABLES)
def test_a_table_with_a_row_for_each_object(tmp_path, form):
    for source in (write_box_table(tmp_path, FEW, *BOX_TABLES[form]), tmp_path):
        dataset = load_dataset(source)
        assert (by_stem(dataset), dataset.skipped) == (LABELS, ())
        for each in FEW:
            assert_hides(dataset, f"{each.name}.png", mask_of(each))


@pytest.mark.parametrize(("where", "verdict"), [("inside", "pass"), ("outside", "biased")])
def test_a_stamp_counts_only_outside_the_boxes_of_a_table(audit, tmp_path, where, verdict):
    write_box_table(tmp_path, cats_and_dogs(where), *BOX_TABLES["no header"])
    assert audit(tmp_path, probes="margin").verdict == verdict


def test_the_boxes_of_a_table_and_masks_are_both_hidden(tmp_path):
    write_box_table(tmp_path, FEW[:2], *BOX_TABLES["header"])
    written(tmp_path / "a_mask.png", mask_of(FEW[1]))
    assert_hides(load_dataset(tmp_path), "a.png", mask_of(FEW[2]))


def test_other_numbers_are_no_boxes(tmp_path):
    write_box_table(tmp_path, MANY, "", "{path},{right},{top},{left},{bottom},{label}")
    assert "--biasgate-label=COLUMN" in refusal(tmp_path)
    write_box_table(tmp_path, MANY, "path,x1,y1,x2,y2,x3,y3,label", "{path},{left},{top},{right},{bottom},1,1,{label}")
    assert load_dataset(tmp_path).subjects is None


# Two readings


def in_class_folders(root, folder_of, shots=MANY):
    for number, each in enumerate(shots):
        write_voc(write_shots(root / folder_of(number, each), [each]), [each])


def test_folders_that_agree_with_their_objects_stay_the_classes(tmp_path):
    in_class_folders(tmp_path, lambda _, each: f"{each.objects[0][0]}s")
    dataset = load_dataset(tmp_path)
    assert dataset.classes == {"cats": 12, "dogs": 12}
    assert_hides(dataset, "cats/c0.png", mask_of(MANY[0]))


def test_boxes_of_one_kind_only_say_where_the_subject_is(tmp_path):
    in_class_folders(tmp_path, lambda number, _: "sick" if number < 4 else "well", MANY[::2])
    assert load_dataset(tmp_path).classes == {"sick": 4, "well": 8}


def test_folders_or_objects(tmp_path):
    in_class_folders(tmp_path, lambda number, _: "day" if number < 8 else "night")
    with pytest.raises(BiasgateError, match=r"label='\^\(\[\^/\]\+\)/' for the folders, or --biasgate-label=objects"):
        load_dataset(tmp_path)
    assert load_dataset(tmp_path, label="objects").classes == {"cat": 12, "dog": 12}
    by_folders = load_dataset(tmp_path, label="^([^/]+)/")
    assert by_folders.classes == {"day": 8, "night": 16}
    assert_hides(by_folders, "day/c0.png", mask_of(MANY[0]))


def test_two_formats_that_differ(tmp_path):
    roboflow_coco(tmp_path)
    write_yolo(tmp_path / "train", [each._replace(objects=FEW[0].objects) for each in FEW[:3]])
    with pytest.raises(BiasgateError, match=r"both COCO and YOLO.*exclude='\*.txt'"):
        load_dataset(tmp_path)
    assert by_stem(load_dataset(tmp_path, exclude="*.txt")) == LABELS


def test_two_coco_files_that_differ(tmp_path):
    written(write_shots(tmp_path, FEW) / "old.json", coco_of(FEW) | {"annotations": []})
    written(tmp_path / "new.json", coco_of(FEW))
    with pytest.raises(BiasgateError, match="annotated twice"):
        load_dataset(tmp_path)
    assert by_stem(load_dataset(tmp_path, exclude="old.json")) == LABELS


def test_two_folders_that_fit_a_coco_file(tmp_path):
    written(tmp_path / "coco.json", coco_of(FEW))
    write_shots(tmp_path / "large", FEW), write_shots(tmp_path / "small", FEW)
    with pytest.raises(BiasgateError, match="more than one folder"):
        load_dataset(tmp_path)
    assert by_stem(load_dataset(tmp_path, exclude="large"), "path")["a"] == "small/a.png"


def test_two_lists_of_names(tmp_path):
    darknet(tmp_path)
    written(tmp_path / "classes.txt", "dog\ncat")
    with pytest.raises(BiasgateError, match="Several files name"):
        load_dataset(tmp_path)
    assert by_stem(load_dataset(tmp_path / "classes.txt"))["a"] == "dog"
    by_exclusion = load_dataset(tmp_path, exclude="classes.txt")
    assert (by_stem(by_exclusion), by_exclusion.notes) == (LABELS, ())


def test_captions_and_other_sidecars_are_not_annotations(tmp_path):
    for each in MANY:
        folder = write_shots(tmp_path / each.objects[0][0], [each])
        written(folder / f"{each.name}.txt", "1 of 2 animals on a bench")
        written(folder / f"{each.name}.xml", "<exif><iso>100</iso></exif>")
        written(folder / f"{each.name}.json", {"camera": "a"})
    dataset = load_dataset(tmp_path)
    assert (dataset.classes, dataset.subjects) == ({"cat": 12, "dog": 12}, None)


# What is lost


def write_coco(folder, shots):
    written(folder / "coco.json", coco_of(shots))


@pytest.mark.parametrize("write", [write_coco, write_yolo, write_voc])
def test_missing_images_stop_the_gate(audit, tmp_path, write):
    written(tmp_path / "classes.txt", "cat\ndog")
    write(write_shots(tmp_path, MANY[8:]), MANY)
    assert "4 of the 12 images of class 'cat' are left out (missing)" in audit(tmp_path).error


@pytest.mark.parametrize("write", [write_coco, write_yolo, write_voc])
def test_images_without_annotations_need_a_choice(audit, tmp_path, write):
    write(write_shots(tmp_path, MANY), MANY[8:])
    error = audit(tmp_path).error
    assert "8 images are left out (not annotated)" in error
    assert "na-labels=class" in error
    assert len(load_dataset(tmp_path, na_labels="unlabelled")) == 16
    assert list(by_stem(load_dataset(tmp_path, na_labels="class")).values()).count("") == 8


def test_a_split_whose_label_files_are_gone_stops_the_gate(audit, tmp_path):
    write_shots(tmp_path / "images/train", MANY[:16])
    write_shots(tmp_path / "images/val", MANY[16:])
    write_yolo(tmp_path / "labels/val", MANY[16:])
    assert "(not annotated)" in audit(tmp_path).error


def test_a_split_whose_images_are_gone_stops_the_gate(audit, tmp_path):
    write_shots(tmp_path / "images/train", MANY[:16])
    write_yolo(tmp_path / "labels/train", MANY[:16])
    write_yolo(tmp_path / "labels/val", MANY[16:])
    assert "(missing)" in audit(tmp_path).error


BOMB = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;&a;">]><annotation>&b;</annotation>'


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (BOMB, "entities"),
        ("<annotation><object>", "damaged XML"),
        (f"<annotation>{'<a>' * 5000}{'</a>' * 5000}</annotation>", "nested over 32 deep"),
        (f"<annotation>{' ' * 2_000_000}</annotation>", "over the limit of 2,000 kB"),
    ],
    ids=["entities", "cut short", "deep", "large"],
)
def test_bad_xml(audit, tmp_path, content, reason):
    write_voc(write_shots(tmp_path, MANY), MANY)
    for each in MANY[:5]:
        written(tmp_path / f"{each.name}.xml", content)
    assert reason in audit(tmp_path).error


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("names: [cat, dog", "damaged YAML"),
        ("names: !!python/object/apply:os.getcwd ''", "not a list"),
        (f"names: {'[' * 100}{']' * 100}", "nested over 32 deep"),
        (f"a: &a [x]\nnames: [{'*a, ' * 20}]", "8 aliases"),
        (f"names: [cat, dog]\n{'#' * 250_000}", "over the limit of 250 kB"),
    ],
    ids=["cut short", "code", "deep", "aliases", "large"],
)
def test_bad_yaml(audit, tmp_path, content, reason):
    roboflow_yolo(tmp_path)
    written(tmp_path / "data.yaml", content)
    assert reason in audit(tmp_path).error


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('{"images": [{"id": 1', "truncated"),
        ("version https://git-lfs.github.com/spec/v1", "malformed"),
        ('{"images": [{"file_name": "a"}], "annotations": [], "categories": []}', "missing required field `id`"),
        (f'{{"info": {"[" * 2_000_000}{"]" * 2_000_000}}}', "nested too deeply"),
    ],
    ids=["cut short", "not pulled", "no id", "deep"],
)
def test_bad_json(audit, tmp_path, content, reason):
    roboflow_coco(tmp_path)
    written(tmp_path / "valid/_annotations.coco.json", content)
    assert reason in audit(tmp_path).error


@pytest.mark.parametrize(
    "shape",
    [
        {"bbox": [1, 2]},
        {"bbox": "here"},
        {"segmentation": [[1, 2, 3, 4, 5, 6, 7]]},
        {"segmentation": {"size": [9, 9], "counts": [5]}},
        {"segmentation": {"size": [3, 3], "counts": [10, -1]}},
        {"segmentation": {"size": [10**6, 10**6], "counts": "0"}},
    ],
)
def test_a_bad_shape_is_a_reason_and_no_crash(tmp_path, shape):
    document = coco_of(FEW)
    document["annotations"][0] |= shape
    written(write_shots(tmp_path, FEW) / "coco.json", document)
    ((_, reason),) = load_dataset(tmp_path).subjects(["a.png"])
    assert str(reason) == "bad coordinates" or "megapixels" in str(reason)


# Masks


def with_masks(root, image, mask, draw=mask_of):
    for number, each in enumerate(MANY):
        names = {"label": each.objects[0][0], "id": number // 2}
        written(root / image.format(**names), each.pixels)
        written(root / mask.format(**names), draw(each))


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{label}/{label} ({id}).png", "{label}/{label} ({id})_mask.png"),
        ("{label}/{id}.png", "{label}/{id}_mask_1.png"),
        ("{label}/{id}.png", "{label}/{id}-GT.bmp"),
        ("{label}/Imgs/{id}.jpg", "{label}/Imgs/{id}.png"),
        ("{label}/images/{id}.png", "{label}/masks/{id}.png"),
        ("{label}/images/image_{id}.png", "{label}/labels/label_{id}.png"),
        ("{label}/{id}.png", "masks/{label}/{id}.png"),
        ("test/{label}/{id}.png", "ground_truth/{label}/{id}_mask.png"),
        ("{label}/{id}.png", "{label}_masks/{id}_segmentation.jpg"),
    ],
)
def test_masks_are_not_images(tmp_path, image, mask):
    with_masks(tmp_path, image, mask)
    dataset = load_dataset(tmp_path)
    assert (dataset.classes, dataset.skipped, dataset.notes) == ({"cat": 12, "dog": 12}, (), ())
    assert "24 files are masks" in " ".join(dataset.reading)
    for each in MANY[:2]:
        assert_hides(dataset, image.format(label=each.objects[0][0], id=0), mask_of(each))


@pytest.mark.parametrize(
    "draw",
    [
        lambda each: mask_of(each, 1),
        lambda each: 2 - mask_of(each, 1),
        lambda each: mask_of(each).astype(np.uint16) * 100,
        lambda each: np.dstack([mask_of(each) * 0, mask_of(each), mask_of(each) * 0]),
        lambda each: np.dstack([np.full((HEIGHT, WIDTH), 255, np.uint8), mask_of(each)]),
        lambda each: mask_of(each)[::2, ::2],
    ],
    ids=["ones", "trimap", "deep", "colour", "transparent", "smaller"],
)
def test_kinds_of_mask(tmp_path, draw):
    with_masks(tmp_path, "{label}/{id}.png", "{label}/{id}_mask.png", draw)
    assert_hides(load_dataset(tmp_path), "dog/0.png", mask_of(MANY[1]))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("mask/{id}.png", "no_mask/{id}.png"),
        ("with_mask/{id}.png", "without_mask/{id}.png"),
        ("masks/{id}.png", "faces/{id}.png"),
        ("mask/images/{id}_Mask.png", "face/images/{id}.png"),
    ],
)
@pytest.mark.parametrize("are_drawings", [False, True])
def test_a_class_called_mask_is_a_class(tmp_path, one, other, are_drawings):
    for number, each in enumerate(MANY):
        path = (other if number % 2 else one).format(id=number // 2)
        written(tmp_path / path, mask_of(each) if are_drawings else each.pixels)
    dataset = load_dataset(tmp_path)
    assert dataset.classes == {one.split("/")[0]: 12, other.split("/")[0]: 12}
    assert dataset.subjects is None


def test_masks_whose_names_match_nothing_are_still_no_images(tmp_path):
    with_masks(tmp_path, "{label}/{id}.png", "{label}/masks/m{id}.png")
    dataset = load_dataset(tmp_path)
    assert dataset.classes == {"cat": 12, "dog": 12}
    assert "match no image" in " ".join(dataset.reading)


def test_masks_without_their_images_stop_the_gate(audit, tmp_path):
    with_masks(tmp_path, "{label}/images/{id}.png", "{label}/masks/{id}.png")
    for number in range(6):
        (tmp_path / f"dog/images/{number}.png").unlink()
    assert "6 images are left out (a mask whose image is missing)" in audit(tmp_path).error


def test_classes_that_are_only_in_masks_need_a_table(tmp_path):
    with_masks(tmp_path, "train/{label}{id}.jpg", "train/{label}{id}_mask.png")
    written(tmp_path / "train/_classes.csv", "Pixel Value, Class\n0, background\n255, pet")
    assert "not read from their pixel values. Add a table" in refusal(tmp_path)
    rows = (f"{label}{number}.jpg,{label}\n" for label in NAMES for number in range(12))
    written(tmp_path / "labels.csv", "file,label\n" + "".join(rows))
    dataset = load_dataset(tmp_path)
    assert dataset.classes == {"cat": 12, "dog": 12}
    assert_hides(dataset, "train/cat0.jpg", mask_of(MANY[0]))


def test_excluded_masks_hide_nothing(tmp_path):
    with_masks(tmp_path, "{label}/{id}.png", "{label}/{id}_mask.png")
    dataset = load_dataset(tmp_path, exclude="*_mask.png")
    assert (dataset.classes, dataset.excluded, dataset.subjects) == ({"cat": 12, "dog": 12}, 24, None)


def test_a_table_or_objects(tmp_path):
    write_voc(write_shots(tmp_path, MANY), MANY)
    rows = (f"{each.name}.png,{'day' if number < 8 else 'night'}\n" for number, each in enumerate(MANY))
    written(tmp_path / "metadata.csv", "file_name,label\n" + "".join(rows))
    with pytest.raises(BiasgateError, match="label=COLUMN for the table, or --biasgate-label=objects"):
        load_dataset(tmp_path)
    assert load_dataset(tmp_path, label="objects").classes == {"cat": 12, "dog": 12}
    by_table = load_dataset(tmp_path, label="label")
    assert by_table.classes == {"day": 8, "night": 16}
    assert_hides(by_table, "c0.png", mask_of(MANY[0]))


@pytest.mark.parametrize("kind", ["images", "categories"])
def test_coco_ids_must_differ(tmp_path, kind):
    document = coco_of(FEW)
    document[kind][1]["id"] = document[kind][0]["id"]
    written(write_shots(tmp_path, FEW) / "x.json", document)
    assert f"Two {kind} of a COCO file have the same id" in refusal(tmp_path)


def test_coco_boxes_as_shares_of_the_frame(tmp_path):
    document = coco_of(FEW)
    for thing in document["annotations"]:
        thing["bbox"] = list(np.divide(thing["bbox"], (WIDTH, HEIGHT, WIDTH, HEIGHT)))
    written(write_shots(tmp_path, FEW) / "x.json", document)
    assert_hides(load_dataset(tmp_path), "c.png", mask_of(FEW[2]))


def test_a_class_number_with_no_name_is_told(tmp_path):
    document = coco_of(FEW)
    del document["categories"][2]
    written(write_shots(tmp_path / "coco", FEW) / "x.json", document)
    assert "the list of names lacks: 2." in load_dataset(tmp_path / "coco").reading[-1]
    write_yolo(write_shots(tmp_path / "pets", FEW), FEW)
    dataset = load_dataset(written(tmp_path / "pets/data.yaml", "names: [cat]"))
    assert "the list of names lacks: 1." in dataset.reading[-1]
    assert dataset.name == name_of(tmp_path / "pets/data.yaml") == "pets"


def test_yolo_boxes_in_pixels_are_the_cause(tmp_path):
    for each in FEW:
        written(tmp_path / f"labels/{each.name}.txt", "0 40 30 20 20")
    write_shots(tmp_path / "images", FEW)
    for source in (tmp_path, written(tmp_path / "data.yaml", "names: [cat]")):
        assert refusal(source).startswith("The .txt files look like YOLO labels, but")
