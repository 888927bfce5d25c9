"""Added, removed, edited, renamed and relabelled files are told apart by content. No image is decoded here."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from repository import commit, git

from pytest_biasgate import load_dataset
from pytest_biasgate.sampling.history import history_of
from pytest_biasgate.settings import Settings

KINDS = ("added", "edited", "removed", "renamed", "relabelled")


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def fill(root):
    for label in ("gear", "nut"):
        for number in range(6):
            write(root / label / f"{number}.png", f"{label} {number}")
    return root


def stored_list(folder):
    lines = (f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f}" for f in folder.rglob("*.*") if f.is_file())
    (folder / "files.txt").write_text("\n".join(lines))
    return str(folder / "files.txt")


def in_lfs(folder):
    if not shutil.which("git-lfs"):
        pytest.skip("needs Git LFS")
    git(folder, "init", "-q")
    git(folder, "lfs", "install", "--local")
    git(folder, "lfs", "track", "*.png")
    return commit(folder)


def history(source, since, **keywords):
    return history_of(load_dataset(source, **keywords), Settings().updated({"since": since, **keywords}))


def kinds(found):
    return {kind: sorted(entry.path for entry in getattr(found, kind)) for kind in KINDS if getattr(found, kind)}


def move(root, old, new):
    (root / new).parent.mkdir(parents=True, exist_ok=True)
    (root / old).rename(root / new)


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("remember", [commit, in_lfs, stored_list])
def test_each_kind(pytester, remember, is_committed):
    data = fill(pytester.path / "data")
    write(pytester.path / "incoming" / "a.png", "waiting")
    since = remember(pytester.path)
    move(data, "../incoming/a.png", "nut/a.png")
    write(data / "nut/0.png", "edited")
    (data / "nut/1.png").unlink()
    move(data, "nut/2.png", 'nut/"odd\nname.png')
    move(data, "nut/3.png", "gear/moved.png")
    if is_committed:
        commit(pytester.path)
    assert kinds(history(data, since)) == {
        "added": ["nut/a.png"],
        "edited": ["nut/0.png"],
        "removed": ["nut/1.png"],
        "renamed": ['nut/"odd\nname.png'],
        "relabelled": ["gear/moved.png"],
    }


@pytest.mark.parametrize("remember", [commit, stored_list])
def test_a_dataset_and_its_class_are_renamed_at_once(pytester, remember):
    fill(pytester.path / "data")
    since = remember(pytester.path)
    move(pytester.path, "data", "sets/parts")
    move(data := pytester.path / "sets/parts", "nut", "bolt")
    write(data / "bolt/new.png", "new")
    found = history(data, since)
    assert (found.has_moved, found.renamed_classes) == (True, {"bolt": "nut"})
    assert kinds(found) == {"added": ["bolt/new.png"], "renamed": [f"bolt/{number}.png" for number in range(6)]}


def test_merged_classes_are_a_relabelling(pytester):
    data = fill(pytester.path / "data")
    write(data / "washer/w.png", "washer")
    since = commit(pytester.path)
    move(data, "washer/w.png", "nut/w.png")
    assert kinds(history(data, since)) == {"relabelled": ["nut/w.png"]}


def test_a_label_in_the_files_name(pytester):
    for name in ("cat.1", "cat.2", "dog.3"):
        write(pytester.path / f"data/{name}.png", name)
    since = commit(pytester.path)
    move(pytester.path / "data", "cat.2.png", "dog.2.png")
    assert kinds(history("data", since, label=r"([a-z]+)\.\d+")) == {"relabelled": ["dog.2.png"]}


@pytest.mark.parametrize(("name", "source"), [("labels.csv", "data/labels.csv"), ("metadata.csv", "data")])
def test_a_manifests_rows_change_while_its_files_do_not(pytester, name, source):
    data = fill(pytester.path / "data")
    rows = [f"{file.relative_to(data)},{file.parent.name}" for file in sorted(data.glob("*/*"))]
    write(data / name, "\n".join(["file_name,label", *rows[1:]]))
    listing, since = stored_list(pytester.path), commit(pytester.path)
    assert history(source, listing).knows_labels
    write(data / name, "\n".join(["file_name,label", *rows[:-2], "nut/4.png,gear"]))
    expected = {"added": ["gear/0.png"], "removed": ["nut/5.png"], "relabelled": ["nut/4.png"]}
    assert kinds(history(source, since)) == expected
    assert not history(source, listing).knows_labels


def test_renamed_links_are_followed(pytester):
    store, data = fill(pytester.path / "store"), pytester.mkdir("data")
    (data / "gear").symlink_to("../store/gear")
    (data / "nut").mkdir()
    for file in (store / "nut").iterdir():
        (data / "nut" / file.name).symlink_to(f"../../store/nut/{file.name}")
    since = commit(pytester.path)
    move(data, "gear", "cog")
    move(data, "nut/0.png", "nut/first.png")
    write(store / "nut/1.png", "edited")
    found = history(data, since)
    renamed = [*(f"cog/{number}.png" for number in range(6)), "nut/first.png"]
    assert (kinds(found), found.renamed_classes) == ({"edited": ["nut/1.png"], "renamed": renamed}, {"cog": "gear"})


def test_a_moved_submodule_is_followed(pytester, tmp_path):
    commit(fill(tmp_path))
    git(pytester.path, "init", "-q")
    git(pytester.path, "submodule", "add", tmp_path.as_uri(), "data")
    since = commit(pytester.path)
    git(pytester.path, "mv", "data", "images")
    move(pytester.path / "images", "nut/0.png", "gear/moved.png")
    assert kinds(history("images", since)) == {"relabelled": ["gear/moved.png"]}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.dictionaries(st.integers(1, 5), st.sampled_from(KINDS)))
def test_any_mix_of_changes_is_told_apart(deeds):
    with tempfile.TemporaryDirectory() as folder:
        data, expected = fill(Path(os.path.realpath(folder), "data")), {}
        since = stored_list(data.parent)
        for number, kind in sorted(deeds.items()):
            old = f"nut/{number}.png"
            new = {"added": f"nut/a{number}.png", "renamed": f"nut/r{number}.png", "relabelled": f"gear/m{number}.png"}
            if kind in ("added", "edited"):
                write(data / new.get(kind, old), f"new {number}")
            elif kind == "removed":
                (data / old).unlink()
            else:
                move(data, old, new[kind])
            expected.setdefault(kind, []).append(new.get(kind, old))
        assert kinds(history(data, since)) == expected
