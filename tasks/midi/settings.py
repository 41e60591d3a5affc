"""A channel's program, kit and tuning, as its messages set them."""

from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray as Array

from tasks.midi.controls import Control, Standard
from tasks.midi.parts import DRUM_CHANNEL, PartKind

_EFFECT_PROGRAMS = range(115, 128)  # woodblock, toms, reverse cymbal and sound effects
_GM2_KITS = 120
_GM2_VOICES = 121
_XG_EFFECTS = 64
_XG_KITS = (126, 127)
_KIT_PROGRAMS = (0, 1, 8, 16, 24, 25, 32, 40, 48)
_BEND_RANGE = 0
_FINE_TUNING = 1
_COARSE_TUNING = 2
_NO_PARAMETER = 0x3FFF
_CENTRE = 64

_FIELDS = np.dtype(
    [("tick", int), ("program", int), ("sound", int), ("tuning", float), ("bend_range", float)]
)
_SETS_NOTHING = np.isin(range(256), [Control.BEND, Control.SUSTAIN, Control.SOSTENUTO])


@dataclass
class _Channel:
    """What a synthesiser remembers of one channel."""

    is_tenth: bool
    is_kit: bool = field(init=False)
    standard: int = Standard.GM
    bank: int | None = None  # takes effect at the next program change
    is_effect: bool = False
    program: int = 0
    parameter: int = _NO_PARAMETER
    is_registered: bool = False
    bend_range: float = 2
    fine: float = 0
    coarse: int = 0
    key_shift: int = 0

    def __post_init__(self) -> None:
        self.is_kit = self.is_tenth

    @property
    def sound(self) -> PartKind:
        if self.is_kit:
            return PartKind.DRUMS
        if self.is_effect or self.program in _EFFECT_PROGRAMS:
            return PartKind.EFFECTS
        return PartKind.PITCHED

    def row(self, tick: int) -> tuple[int, int, int, float, float]:
        """The values of _FIELDS."""
        tuning = self.fine + self.coarse + self.key_shift
        return tick, self.program, self.sound, tuning, self.bend_range

    def receive(self, control: int, value: int) -> None:
        match control:
            case Control.BANK:
                self.bank = value
            case Control.PROGRAM:
                self.program = value
                self._take_bank()
            case Control.RPN:
                self.parameter = value << 7 | self.parameter & 0x7F
                self.is_registered = True
            case Control.RPN_FINE:
                self.parameter = self.parameter & ~0x7F | value
                self.is_registered = True
            case Control.NRPN | Control.NRPN_FINE:
                self.is_registered = False
            case Control.DATA if self.is_registered:
                self._enter(value)
            case Control.DATA_FINE if self.is_registered and self.parameter == _BEND_RANGE:
                self.bend_range = int(self.bend_range) + min(value, 99) / 100
            case Control.RESET_CONTROLLERS:
                self.parameter = _NO_PARAMETER
            case Control.RHYTHM:
                self.is_kit = value > 0
                self.bank = None
            case Control.KEY_SHIFT:
                self.key_shift = value - _CENTRE

    def _take_bank(self) -> None:
        if self.standard == Standard.XG and self.bank is not None:
            # Sequencers send bank 0 to channel 10 too, and mean a kit by it.
            stays_a_kit = self.is_tenth and self.is_kit and self.program in _KIT_PROGRAMS
            self.is_kit = stays_a_kit or self.bank in (*_XG_KITS, _GM2_KITS)
            self.is_effect = self.bank == _XG_EFFECTS
        elif self.standard == Standard.GM2 and self.bank in (_GM2_KITS, _GM2_VOICES):
            self.is_kit = self.bank == _GM2_KITS

    def _enter(self, value: int) -> None:
        if self.parameter == _BEND_RANGE:
            self.bend_range = min(value, 48)  # the widest in use, which is MPE's
        elif self.parameter == _FINE_TUNING:
            self.fine = (value - _CENTRE) / _CENTRE
        elif self.parameter == _COARSE_TUNING:
            self.coarse = value - _CENTRE


def settings_of(controls: Array, channel: int) -> Array:
    """Rows of a tick, and from then on the program, sound, tuning and bend range, in semitones."""
    state = _Channel(is_tenth=channel == DRUM_CHANNEL)
    rows = {0: state.row(0)}
    messages = controls.compress(~_SETS_NOTHING[controls["control"]])
    for tick, control, value in messages[["tick", "control", "value"]].tolist():
        if control == Control.RESET:
            state = _Channel(is_tenth=channel == DRUM_CHANNEL, standard=value)
        else:
            state.receive(control, value)
        rows[tick] = state.row(tick)
    return np.array(list(rows.values()), _FIELDS)


def in_force(rows: Array, ticks: Array) -> Array:
    """The latest of `rows` at each tick. The first row is at tick 0."""
    return rows.take(rows["tick"].searchsorted(ticks, "right") - 1)
