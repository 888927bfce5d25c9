"""Which files `since` takes for new, through links and submodules."""

import shutil

import pytest
from repository import commit, git
from scenes import shots, write_images

from pytest_biasgate import load_dataset
from pytest_biasgate.sampling.history import history_of
from pytest_biasgate.sampling.revision import Revision
from pytest_biasgate.settings import Settings


def new(data, since):
    return {entry.path for entry in history_of(load_dataset(data), Settings(since=since)).new}


def first_image(folder):
    return min(folder.glob("*.png"))


def change(file):
    file.write_bytes(file.read_bytes() + b"\0")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


@pytest.fixture
def project(pytester, clean):
    shutil.copytree(clean, pytester.path / "store")
    return pytester.path


@pytest.fixture
def with_submodule(project, tmp_path, clean):
    images = shutil.copytree(clean, tmp_path / "images")
    commit(images)
    commit(project)
    git(project, "submodule", "add", images.as_uri(), "data")
    commit(project)
    return project


@pytest.mark.parametrize("ignored", ["", "data"])
def test_linked_class_folders_are_followed(gate, project, ignored):
    (project / ".gitignore").write_text(ignored)
    for folder in (project / "store").iterdir():
        link(project / "data" / folder.name, f"../store/{folder.name}")
    base = commit(project)
    write_images(project / "store" / "nut", shots("more", 4), "more")
    assert "New or changed images: 4." in gate("-v", dataset="data", since=base, probes="margin").prose


def test_a_linked_file_is_new_if_it_or_its_link_is(project):
    for file in (project / "store").rglob("*.png"):
        link(project / "data" / file.relative_to(project / "store"), file)
    base = commit(project)
    assert new(project / "data", base) == set()

    edited, moved, other = sorted((project / "store" / "nut").iterdir())[:3]
    change(edited)
    link(project / "data" / "nut" / moved.name, other)
    link(project / "data" / "nut" / "added.png", other)
    assert new(project / "data", base) == {f"nut/{edited.name}", f"nut/{moved.name}", "nut/added.png"}


def test_a_class_folder_that_points_elsewhere_is_new(project):
    write_images(project / "spare", shots("spare", 12))
    for folder in (project / "store").iterdir():
        link(project / "data" / folder.name, folder)
    base = commit(project)
    link(project / "data" / "nut", "../spare")
    assert new(project / "data", base) == {f"nut/{file.name}" for file in (project / "spare").iterdir()}


def test_a_link_to_a_file_outside_git_stands_for_that_file(pytester, clean):
    for file in clean.rglob("*.png"):
        link(pytester.path / "data" / file.relative_to(clean), file)
    assert new(pytester.path / "data", commit(pytester.path)) == set()


def test_a_manifest_may_lead_out_of_its_folder(project):
    rows = [f"../{file.relative_to(project)},{file.parent.name}" for file in project.glob("store/*/*.png")]
    (project / "lists").mkdir()
    (project / "lists" / "all.csv").write_text("\n".join(["path,label", *rows]))
    base = commit(project)
    change(file := first_image(project / "store" / "nut"))
    assert new(project / "lists" / "all.csv", base) == {f"../store/nut/{file.name}"}


def test_a_submodule_is_compared_with_the_recorded_commit(gate, with_submodule):
    data, base = with_submodule / "data", git(with_submodule, "rev-parse", "HEAD")
    (data / "notes.txt").write_text("later")
    for name in ("more", "most"):
        write_images(data / "nut", shots(name, 2), name)
        commit(data)
    commit(with_submodule)
    for since in (base, "HEAD~1"):  # the submodule has a HEAD~1 of its own
        assert "New or changed images: 4." in gate("-v", dataset="data", since=since, probes="margin").prose
    assert Revision(base).read(data / "notes.txt") is None
    assert Revision("HEAD").read(data / "notes.txt") == b"later"


def test_a_submodule_that_was_added_since_is_all_new(with_submodule):
    assert len(new(with_submodule / "data", "HEAD~1")) == len(load_dataset(with_submodule / "data"))


def test_a_submodule_without_the_recorded_commit_is_an_error(gate, with_submodule):
    git(with_submodule, "update-index", "--cacheinfo", f"160000,{'1' * 40},data")
    git(with_submodule, "commit", "-qm", "Record a commit that was never fetched")
    run = gate(dataset="data", since="HEAD", probes="margin")
    assert run.status == 1
    assert f"a submodule was at {'1' * 40}, which its clone lacks" in run.report["error"]


@pytest.mark.parametrize(("since", "cause"), [("ward-7.txt", "lists none"), ("ward-8.txt", "neither a file")])
def test_an_error_names_no_file_or_folder(gate, project, since, cause):
    (project / "ward-7.txt").write_text("elsewhere/1.png")
    commit(project)
    error = gate("--biasgate-redact-paths", dataset="store", since=since).report["error"]
    assert cause in error
    assert not [name for name in ("ward", "store", project.name) if name in error]
