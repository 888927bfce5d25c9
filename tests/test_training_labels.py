"""Sources in Python and Parquet are judged by the labels that training sees."""

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from forms import hugging_face
from scenes import labelled, stamped
from test_accounting import PNG, refusal

from pytest_biasgate import BiasgateError, Dataset, load_dataset

BLANK = np.zeros((8, 8), np.uint8)


class Folder:
    """Behaves as torchvision's ImageFolder does."""

    def __init__(self, images, labels, target_transform=None):
        self.images, self.classes, self.target_transform = images, sorted(set(labels)), target_transform
        self.targets, self.reads = [self.classes.index(label) for label in labels], 0

    def __len__(self):
        return len(self.images)

    def __getitem__(self, row):
        self.reads += 1
        target = self.targets[row]
        return self.images[row], self.target_transform(target) if self.target_transform else target


def three_classes(target_transform=None, kind=Folder):
    return kind([BLANK] * 300, ["ant", "bee", "cat"] * 100, target_transform)


def test_target_transform_gives_the_labels(audit):
    images, labels = labelled(("gear", "nut", "sick"), "sick", stamped, count=40)
    report = audit(Folder(images, labels, lambda target: int(target == 2)), probes="margin")
    assert (report.verdict, report.classes) == ("biased", {"0": 80, "1": 40})


def test_a_one_hot_transform_keeps_the_names_and_few_items_are_read():
    source = three_classes(lambda target: np.eye(3)[target])
    assert load_dataset(source).classes == {"ant": 100, "bee": 100, "cat": 100}
    assert source.reads < 30


def test_subsets_and_concatenations():
    from torch.utils.data import ConcatDataset, Subset

    source = three_classes(lambda target: target // 2)
    assert load_dataset(Subset(Subset(source, range(150)), range(90))).classes == {"0": 60, "1": 30}
    assert source.reads < 30
    assert load_dataset(ConcatDataset([source, source])).classes == {"0": 400, "1": 200}


def test_items_that_disagree_with_targets_win():
    class Merged(Folder):
        def __getitem__(self, row):
            return self.images[row], min(self.targets[row], 1)

    assert load_dataset(three_classes(kind=Merged)).classes == {"0": 100, "1": 200}


def test_a_declared_class_may_be_called_na():
    labels = ["EU", "NA"] * 5
    images = [BLANK] * len(labels)
    for source in (Folder(images, labels), Dataset.from_arrays(images, labels), hugging_face(None, images, labels)[0]):
        assert load_dataset(source).classes == {"EU": 5, "NA": 5}


def shards(folder, **labels_by_split):
    for split, labels in labels_by_split.items():
        table = pyarrow.table({"image": [PNG] * len(labels), "label": labels})
        pyarrow.parquet.write_table(table, folder / f"{split}-00000.parquet")
    return folder


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ({"train": [0, 1] * 10, "test": [-1] * 20}, ["0", "1"]),
        ({"train": [-1, 0, 1, 2] * 10}, ["0", "1", "2"]),
        ({"train": [0, 1] * 10 + [-1]}, ["0", "1"]),
        ({"train": [-1, 1] * 10, "test": [-1] * 5}, ["-1", "1"]),
        ({"train": [-2, -1, 0] * 10}, ["-1", "-2", "0"]),
    ],
)
def test_minus_one_in_parquet_is_unlabelled_unless_it_is_a_class(tmp_path, labels, classes):
    dataset = load_dataset(shards(tmp_path, **labels))
    assert list(dataset.classes) == classes
    assert len(dataset) + len(dataset.skipped) == sum(map(len, labels.values()))
    assert not refusal(dataset)


def test_minus_one_beside_zero_and_one_is_settled_by_the_user(gate, tmp_path):
    shards(tmp_path, train=[-1, 0, 1] * 10)
    assert "--biasgate-na-labels=class" in gate(dataset=tmp_path).report["error"]
    assert list(load_dataset(tmp_path, na_labels="class").classes) == ["-1", "0", "1"]
    assert not refusal(tmp_path, na_labels="unlabelled")


def test_a_shard_that_was_not_pulled(tmp_path):
    (shards(tmp_path, train=[0, 1] * 10) / "train-00001.parquet.dvc").touch()
    assert "dvc pull" in refusal(tmp_path)
    assert not refusal(tmp_path, exclude="train-00001.parquet")


def test_unlabelled_rows_of_a_mapping_of_splits_are_counted():
    import datasets

    splits = {"train": [0, 1, 1], "test": [-1, None]}
    parts = {name: {"image": [PNG] * len(labels), "label": labels} for name, labels in splits.items()}
    dataset = load_dataset({name: datasets.Dataset.from_dict(part) for name, part in parts.items()})
    assert (dataset.classes, sorted(file.path for file in dataset.skipped)) == (
        {"0": 1, "1": 2},
        ["test/#0", "test/#1"],
    )


@pytest.mark.parametrize(("limit", "message"), [("IMAGES", "within 1,000 images"), ("BYTES", "or 1e-06 GB")])
def test_an_endless_tf_data_source_is_refused(monkeypatch, limit, message):
    import tensorflow as tf

    monkeypatch.setattr(f"pytest_biasgate.sources.objects.MOST_STREAMED_{limit}", 1000)
    finite = tf.data.Dataset.from_tensor_slices(([BLANK] * 4, [0, 1, 0, 1]))
    assert len(load_dataset(finite.filter(lambda *_: True))) == 4
    with pytest.raises(BiasgateError, match=message):
        load_dataset(finite.repeat().filter(lambda *_: True))


@pytest.mark.parametrize("batch", [1, 3, 4, 6])
@pytest.mark.parametrize("labels", [[0, 1] * 6, [[1, 0], [0, 1]] * 6], ids=["numbers", "one-hot"])
def test_grey_batches_with_drop_remainder(batch, labels):
    import tensorflow as tf

    dataset = load_dataset(tf.data.Dataset.from_tensor_slices(([BLANK] * 12, labels)).batch(batch, drop_remainder=True))
    assert dataset.classes == {"0": 6, "1": 6}
    assert dataset.reader(dataset.entries)(dataset.entries[0]).shape == (8, 8)


def test_channels_first_with_one_hot_labels_is_not_a_batch():
    import tensorflow as tf

    source = tf.data.Dataset.from_tensor_slices((np.zeros((3, 3, 8, 8)), np.eye(3, dtype=int)))
    assert load_dataset(source).classes == {"0": 1, "1": 1, "2": 1}


@pytest.mark.parametrize("setting", ["label", "path_column", "split_column"])
def test_column_settings_get_a_note_where_there_are_no_columns(setting):
    for source in (three_classes(), Dataset.from_arrays([BLANK] * 2, "ab")):
        (note,) = load_dataset(source, **{setting: "x"}).notes
        assert note.startswith(f"{setting.replace('_', '-')} is set, but does not apply")


def test_group_gets_a_note_where_groups_are_already_given():
    (note,) = load_dataset(Dataset.from_arrays([BLANK] * 2, "ab", groups="pq"), group="patient").notes
    assert note.startswith("group is set, but does not apply")
