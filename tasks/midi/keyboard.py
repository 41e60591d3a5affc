"""The notes that sound on one channel of a live performance."""

from tasks.midi.controls import PEDAL_DOWN, Control


class Keyboard:
    """Follows the keys, and the sustain and sostenuto pedals."""

    def __init__(self) -> None:
        self._down: set[int] = set()
        self._pedals: dict[int, set[int]] = {}  # those that are down, with the notes that they hold

    @property
    def sounding(self) -> set[int]:
        """The pitches whose keys are down, or that a pedal holds."""
        return self._down.union(*self._pedals.values())

    def press(self, pitch: int) -> None:
        """Takes a note-on."""
        self._down.add(pitch)
        if Control.SUSTAIN in self._pedals:
            self._pedals[Control.SUSTAIN].add(pitch)
        if Control.SOSTENUTO in self._pedals:
            self._pedals[Control.SOSTENUTO].discard(pitch)  # struck anew, so not held

    def release(self, pitch: int) -> None:
        """Takes a note-off."""
        self._down.discard(pitch)

    def control(self, controller: int, value: int) -> None:
        """Takes a control change. Only the pedals and those that end notes count."""
        match controller:
            case Control.SUSTAIN | Control.SOSTENUTO if value >= PEDAL_DOWN:
                self._pedals.setdefault(controller, set(self._down))
            case Control.SUSTAIN | Control.SOSTENUTO:
                self._pedals.pop(controller, None)
            case Control.RESET_CONTROLLERS:
                self._pedals.clear()
            case Control.NOTES_OFF:
                self._down.clear()
            case Control.SOUND_OFF:
                for notes in (self._down, *self._pedals.values()):
                    notes.clear()
