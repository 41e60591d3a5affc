"""Drum patterns played by FluidSynth, which must be installed."""

from pathlib import Path

from numpy import ndarray as Array

from tasks import audio, midi
from tasks.drums import fluidsynth
from tasks.drums.general_midi import Pattern

_SIXTEENTH = 0.125  # seconds
_HELD = 4.0  # seconds; some kits stop a cymbal when its key is released


def play(pattern: Pattern, soundfont: Path, program: int, reverb: bool = False) -> Array:
    """Mono samples at `fluidsynth.RATE`, from the kit with this program number."""
    starts = pattern.times / _SIXTEENTH
    ends = starts + _HELD / _SIXTEENTH
    for note in set(pattern.notes):  # so that none overlaps the next
        (hits,) = (pattern.notes == note).nonzero()
        ends[hits[:-1]] = ends[hits[:-1]].clip(max=starts[hits[1:]])
    notes = midi.make_notes(starts, ends, pattern.notes, pattern.velocities)
    # A soundfont that is only a kit has it in the melodic bank.
    channel = 0 if soundfont.stem.endswith("LV2") else midi.DRUM_CHANNEL
    song = midi.compose([midi.Part(0, channel, program, "")], notes, _SIXTEENTH)
    with fluidsynth.played(song, soundfont, reverb, load_on_demand=True) as take:
        samples, _ = audio.read(take)
    return samples
