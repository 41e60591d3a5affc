"""Instrument mappings that a musician trains by example, and bends while playing."""

from tasks.mapping.evolution import Evolution
from tasks.mapping.mapper import Mapper
from tasks.mapping.player import Player
from tasks.mapping.training import Take, train

__all__ = ["Evolution", "Mapper", "Player", "Take", "train"]
