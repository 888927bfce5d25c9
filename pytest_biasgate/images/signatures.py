"""Files that are known by their first bytes."""

NOT_AN_IMAGE = "not an image"
DAMAGED = "truncated or damaged"
LFS_POINTER = b"version https://git-lfs"
LFS_ADVICE = (
    "The dataset holds Git LFS pointers in place of its files. Run `git lfs pull`, "
    "or in GitHub Actions give actions/checkout `lfs: true`."
)


def is_tiff(content: bytes) -> bool:
    return content.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


def is_dicom(content: bytes) -> bool:
    return content[128:132] == b"DICM"
