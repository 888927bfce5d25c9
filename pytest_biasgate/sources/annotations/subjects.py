"""Where each image's subject is, from its boxes and its masks together. Only what is asked for is read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.decoding import own_decoding_rules
from pytest_biasgate.images.picture import Unreadable
from pytest_biasgate.processes.threads import chunks, side_by_side
from pytest_biasgate.sources.annotations.annotation import Annotation
from pytest_biasgate.sources.annotations.masks import place_in_mask
from pytest_biasgate.sources.annotations.places import nowhere
from pytest_biasgate.sources.reading import read_files

_IMAGES_AT_ONCE = 32
_THREADS = 4


@dataclass(frozen=True)
class Subjects:
    root: Path
    annotations: Mapping[str, Annotation]
    masks: Mapping[str, Sequence[str]]  # by image

    def __call__(self, images: Sequence[str]) -> Iterator[tuple[str, Array | Unreadable]]:
        batches = list(chunks(images, _IMAGES_AT_ONCE))
        threads = _THREADS if self.masks else 1  # only decoding gains from more
        with own_decoding_rules():
            for batch, places in zip(batches, side_by_side(self._places, batches, threads), strict=True):
                yield from zip(batch, places, strict=True)

    def _places(self, images: Sequence[str]) -> list[Array | Unreadable]:
        contents = read_files(self.root, [mask for image in images for mask in self.masks.get(image, ())])
        return list(map(partial(self._place, contents), images))

    def _place(self, contents: Mapping[str, bytes | Unreadable], image: str) -> Array | Unreadable:
        try:
            place = self.annotations[image].place() if image in self.annotations else nowhere()
            for mask in self.masks.get(image, ()):
                place = place | place_in_mask(contents[mask])
        except Unreadable as reason:
            return reason
        return place
