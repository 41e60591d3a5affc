"""What a live band plays, gathered a sixteenth at a time."""

from collections import defaultdict
from typing import NamedTuple

from tasks import midi


class BandSixteenth(NamedTuple):
    struck: dict[int, int]  # the velocities of new notes, by pitch
    sounding: list[int]
    drums: dict[int, int]  # velocities, by key


class LiveBand:
    """Follows notes and pedals on any channel. Channels count from 1."""

    def __init__(self) -> None:
        self._keyboards = defaultdict[int, midi.Keyboard](midi.Keyboard)  # by channel
        self.restart()

    def restart(self) -> None:
        """Forgets what has been struck. Keys and pedals stay down."""
        self._struck = dict[int, int]()
        self._drums = dict[int, int]()
        self._last = BandSixteenth({}, [], {})

    def note(self, pitch: int, velocity: int, channel: int) -> None:
        # Pure Data numbers the channels of further ports from 17.
        is_drum = (channel - 1) % 16 == midi.DRUM_CHANNEL
        if not velocity:
            self._keyboards[channel].release(pitch)
        elif is_drum:
            self._drums[pitch] = max(velocity, self._drums.get(pitch, 0))
        else:
            self._struck[pitch] = max(velocity, self._struck.get(pitch, 0))
            self._keyboards[channel].press(pitch)

    def control(self, controller: int, value: int, channel: int) -> None:
        self._keyboards[channel].control(controller, value)

    def silence(self) -> None:
        self._keyboards.clear()

    def end_sixteenth(self) -> None:
        """Notes from now on belong to the next."""
        sounding = [pitch for keyboard in self._keyboards.values() for pitch in keyboard.sounding]
        self._last = BandSixteenth(self._struck, sounding, self._drums)
        self._struck = {}
        self._drums = {}

    def take_sixteenth(self) -> BandSixteenth:
        """The last that ended. Its strokes are given only once."""
        last = self._last
        self._last = BandSixteenth({}, last.sounding, {})
        return last
