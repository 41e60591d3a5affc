"""Bass accompaniment: a band in MIDI goes in, and a bass line comes out."""

from typing import TYPE_CHECKING

from tasks.common import lazy

if TYPE_CHECKING:
    from tasks.bass.accompanist.live import LiveBassist
    from tasks.bass.accompanist.stepping import BassNote
    from tasks.bass.arranging import accompany

__all__ = ["BassNote", "LiveBassist", "accompany"]

_MODULES = {
    "LiveBassist": "accompanist.live",
    "BassNote": "accompanist.stepping",
    "accompany": "arranging",
}
__getattr__ = lazy.attributes(__name__, _MODULES)
