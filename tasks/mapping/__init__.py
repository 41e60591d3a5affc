"""Instrument mappings that a musician trains by example, and bends while playing."""

from typing import TYPE_CHECKING

from tasks.common import lazy

if TYPE_CHECKING:
    from tasks.mapping.evolution import Evolution
    from tasks.mapping.mapper import Mapper
    from tasks.mapping.player import Player
    from tasks.mapping.training import Take, train

__all__ = ["Evolution", "Mapper", "Player", "Take", "train"]

_MODULES = {
    "Evolution": "evolution",
    "Mapper": "mapper",
    "Player": "player",
    "Take": "training",
    "train": "training",
}
__getattr__ = lazy.attributes(__name__, _MODULES)
