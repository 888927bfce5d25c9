"""Find the image files below a folder, opening as few as possible."""

import os
from collections import defaultdict
from pathlib import Path

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.images.decoding import looks_like_image
from pytest_biasgate.images.signatures import NOT_AN_IMAGE

_CLUTTER = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"})
# A file that claims to be an image counts as broken if it cannot be read, even in a format that is not supported.
_IMAGE_SUFFIXES = frozenset(
    "jpg jpeg jpe jfif png gif bmp tif tiff webp pgm ppm pbm pnm avif jp2 dcm dicom heic heif jxl".split()  # noqa: SIM905
)
_FILES_TRIED_PER_SUFFIX = 8


def suffix_of(path: str) -> str:
    _, dot, suffix = path.rpartition(".")
    return suffix.lower() if dot and "/" not in suffix and not suffix.isdigit() else ""


def claims_to_be_image(path: str) -> bool:
    return suffix_of(path) in _IMAGE_SUFFIXES


def walk(root: Path) -> tuple[list[str], list[str]]:
    """Relative paths of the files and of the folders below `root`, less hidden files and system clutter."""
    files: list[str] = []
    folders: list[str] = []

    def visit(prefix: str, ancestors: frozenset[Path]) -> None:
        folder = (root / prefix).resolve()
        if folder in ancestors:  # a link back up the tree
            return
        folders.append(prefix[:-1])
        try:
            with os.scandir(folder) as children:
                for child in children:
                    if child.name[0] == "." or child.name.lower() in _CLUTTER:
                        continue
                    if child.is_file(follow_symlinks=False):
                        files.append(prefix + child.name)
                    elif os.path.isdir(child):  # noqa: PTH112
                        visit(f"{prefix}{child.name}/", ancestors | {folder})
                    elif child.is_symlink():
                        files.append(prefix + child.name)
        except OSError as error:
            unlisted = Skipped(prefix or ".", str(error.strerror))
            raise BiasgateError("A folder of the dataset cannot be listed.", [unlisted]) from None

    visit("", frozenset(root.resolve().parents))
    return files, sorted(folders[1:])


def sort_images(root: Path, files: list[str]) -> tuple[list[str], list[Skipped]]:
    """Part the images from the other files. An unusual suffix is judged by the content of a few files."""
    by_suffix = defaultdict(list)
    for path in files:
        by_suffix[suffix_of(path)].append(path)
    images, others = [], []
    for suffix, paths in by_suffix.items():
        if suffix in _IMAGE_SUFFIXES or _holds_images(root, paths):
            images += paths
        else:
            others += paths
    return images, [Skipped(path, NOT_AN_IMAGE) for path in sorted(others)]


def _holds_images(root: Path, paths: list[str]) -> bool:
    spread = sorted(paths)[:: max(1, len(paths) // _FILES_TRIED_PER_SUFFIX)]
    return any(looks_like_image(root / path) for path in spread)
