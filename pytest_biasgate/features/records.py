"""What is kept of an image: its header, and each view's features as bytes. Records are made in the workers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.features.cutter import Cuts
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.measures import measures
from pytest_biasgate.probes.views import View, network_input, thumbnail
from pytest_biasgate.vgg.network import Network

Record = dict[str, bytes]  # by view
HEADER = "=header"
MEASURES_VIEW = View("=measures", measures, "trees")
THUMBNAIL_VIEW = View("=thumbnail", thumbnail, "pattern")


def cuts_for(views: Sequence[View]) -> Cuts:
    return [attrgetter("header"), *(partial(_cut, view) for view in views)]


def records_of(views: Sequence[View], network: Network, made: list[tuple[Any, ...]]) -> list[Record]:
    """From what `cuts_for` made of each picture."""
    records = [{HEADER: msgspec.msgpack.encode(header)} for header, *_ in made]
    for_network = defaultdict(list)
    for record, (_, *cuts) in zip(records, made, strict=True):
        for view, cut in zip(views, cuts, strict=True):
            if view.learner == "network":
                for_network[view.depth].append((record, view.key, cut))
            else:
                record[view.key] = np.asarray(cut, dtype_of(view)).tobytes()
    for depth, waiting in for_network.items():
        pooled = network.features(depth, [cut for *_, cut in waiting])
        for (record, name, _), values in zip(waiting, pooled, strict=True):
            record[name] = values.tobytes()
    return records


def dtype_of(view: View) -> type:
    return np.uint8 if view.name == THUMBNAIL_VIEW.name else np.float32 if view.learner == "trees" else np.float16


def _cut(view: View, picture: Picture) -> Array:
    return network_input(view.cut(picture)) if view.learner == "network" else view.cut(picture)
