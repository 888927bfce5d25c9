"""From a probe's name, such as `crop+median+haar`, to its views."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import attrgetter
from typing import Any

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.errors import BiasgateError, SettingError
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.filters import pytest_biasgate_filters
from pytest_biasgate.probes.patches import whole_scramble
from pytest_biasgate.probes.regions import PATCH_TOLERANCE, REGIONS, fixed
from pytest_biasgate.probes.views import Cut, Filter, Probe, Region, View, as_rgb

# Starts the names of plugins' views. Their code can change unseen, so they are never cached.
FOREIGN = "plugin/"


@dataclass(frozen=True)
class Catalogue:
    """The regions and filters that plugins gave, by name."""

    regions: Mapping[str, Region | Callable[[Array], Array]]
    filters: Mapping[str, Filter]

    def probe(self, name: str, *, whole: bool = False) -> Probe:
        """With `whole`, a scramble shows all of its tiles, as a network trained from scratch needs."""
        base, *filter_names = name.split("+")
        region_name, colon, digits = base.partition(":")
        if region_name not in self.regions or not all(part in self.filters for part in filter_names):
            raise SettingError(f"There is no probe {name!r}. {self._choices()}")
        given = self.regions[region_name]
        region = given if isinstance(given, Region) else _plain_region(region_name, given)
        size = int(digits) if digits.isdecimal() else None
        if colon and size not in region.sizes:
            sizes = f"a size from {region.sizes[0]} to {region.sizes[-1]}" if region.sizes else "no size"
            raise SettingError(f"There is no probe {name!r}: {region_name} takes {sizes}.")
        if filter_names and region.filters == "none":
            raise SettingError(f"There is no probe {name!r}: {region_name} has no pixels to filter.")

        views = region.views(size)
        if whole and region_name == "scramble":
            views = (replace(views[0], cut=partial(whole_scramble, size or 16)),)
        filters = [self.filters[part] for part in filter_names]
        if filters:
            filtered = _filtered_view if region.filters == "view" else _view_of_filtered
            views = tuple(
                replace(view, name="+".join([view.name, *filter_names]), cut=partial(filtered, view.cut, filters))
                for view in views
            )
        is_built_in = _is_built_in(given, region_name, filters)
        if not is_built_in:
            views = tuple(
                replace(view, name=FOREIGN + view.name, cut=partial(_guarded, name, view.cut)) for view in views
            )
        return Probe(name, region, views, is_built_in)

    def _choices(self) -> str:
        filters = [name for name, function in self.filters.items() if not isinstance(function, partial)]
        return (
            f"A probe is a region ({', '.join(self.regions)}), then any filters joined by + "
            f"({', '.join(filters)}, haar, db2 or another PyWavelets name), as in scramble:16 or crop+median."
        )


def _plain_region(name: str, cut: Callable[[Array], Array]) -> Region:
    return Region(fixed(View(name, lambda picture: cut(picture.pixels))), PATCH_TOLERANCE, f"the {name} region")


def _is_built_in(region: object, name: str, filters: Sequence[Filter]) -> bool:
    modules = {getattr(getattr(function, "func", function), "__module__", "") for function in filters}
    return region is REGIONS.get(name) and modules <= {pytest_biasgate_filters.__module__}


def _filtered_view(cut: Cut, filters: Sequence[Filter], picture: Picture) -> Array:
    return np.asarray(reduce(lambda pixels, apply: apply(pixels), filters, cut(picture)))


def _view_of_filtered(cut: Cut, filters: Sequence[Filter], picture: Picture) -> Any:
    return cut(replace(picture, pixels=_filtered_view(attrgetter("pixels"), filters, picture).astype(np.float32)))


def _guarded(name: str, cut: Cut, picture: Picture) -> Array:
    """A plugin's function gets RGB pixels of its own to change, and cannot pass the gate by returning nothing."""
    view = np.asarray(cut(replace(picture, pixels=as_rgb(picture.pixels).copy())), np.float32)
    if not view.size or not np.isfinite(view).all() or (view.ndim > 2 and view.shape[2:] != (3,)):
        raise BiasgateError(f"The probe {name!r} must give a finite RGB or grey image; it gave shape {view.shape}.")
    return view
