"""What is asked of one examination. It is part of the cache's key."""

from typing import NamedTuple

from pytest_biasgate.judging.plan import TRAINED

STUDIED_REGIONS = ("full", "crop")
_CONTRASTS = ("grey", "median", "haar", "db2", "median+haar", "fourier")
_STUDIED_FILTERS = ("", "+grey", "+fourier", "+haar", "+db2", "+median", "+median+fourier", "+median+haar")
STUDY_GRID = (
    *(region + filters for region in STUDIED_REGIONS for filters in _STUDIED_FILTERS),
    *("scramble:1", "scramble:16", "scramble:32"),
)


class Request(NamedTuple):
    rows: tuple[str, ...] = ()
    contrasted: str | None = None  # the region whose contrasts are wanted
    study: bool = False
    pictures: bool = False

    @property
    def contrasts(self) -> list[str]:
        """The contrasted region, then its filtered probes."""
        return [self.contrasted, *(f"{self.contrasted}+{name}" for name in _CONTRASTS)] if self.contrasted else []

    @property
    def probes(self) -> tuple[str, ...]:
        return (*self.rows, *self.contrasts, *(STUDY_GRID if self.study else ()))

    def trains(self, engine: str) -> bool:
        return (self.study and engine == "train") or any(name.startswith(TRAINED) for name in self.rows)

    def frozen_probes(self, engine: str) -> list[str]:
        """All that the `fast` engine is asked for. A trained study needs it for the activation maps only."""
        studied = STUDY_GRID if engine == "fast" else ("full",)
        names = (*self.rows, *self.contrasts, *(studied if self.study else ()))
        return [name for name in names if not name.startswith(TRAINED)]
