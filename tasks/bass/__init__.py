"""Bass accompaniment: a band in MIDI goes in, and a bass line comes out."""

from tasks.bass.accompanist.live import LiveBassist
from tasks.bass.accompanist.stepping import BassNote
from tasks.bass.arranging import accompany

__all__ = ["BassNote", "LiveBassist", "accompany"]
