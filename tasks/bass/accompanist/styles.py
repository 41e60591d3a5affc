"""What to call a bass line, by what it plays."""

import numpy as np
from numpy import ndarray as Array

from tasks import midi
from tasks.bass.accompanist.bars import SLOTS
from tasks.bass.accompanist.chords import Role
from tasks.bass.accompanist.player import Output
from tasks.bass.song import Song

_FASTEST_SKANK = 115  # beats a minute; above it, offbeat chords are mostly soul or dance


def _has_skank(song: Song) -> bool:
    """Whether a part chops short chords on the offbeats, at a slow or middling tempo."""
    _, sixteenth_seconds = song.file.tempos.T
    if 15 / np.median(sixteenth_seconds) > _FASTEST_SKANK:
        return False
    for part in np.unique(song.band["part"]):
        notes = song.band[song.band["part"] == part]
        steps, voices = np.unique(midi.steps_of(notes), return_counts=True)
        places = steps[voices >= 2] % 4
        is_short = np.median(notes["end"] - notes["start"]) < 1.6
        is_busy = len(places) > song.steps / 8
        if is_short and is_busy and (places >= 2).mean() > 0.9 and (places == 2).mean() > 0.45:
            return True
    return False


def style_of(table: Array, song: Song | None = None) -> str:
    """Of a bass whose groove is `table`. Only its song can tell reggae."""
    onsets = table[:SLOTS, Output.NOTE]
    notes = onsets.sum()
    per_note = table[:SLOTS].sum(0) / max(notes, 1e-9)
    on_beats = onsets[::4].sum() / max(notes, 1e-9)
    sixteenths = onsets[1::2].sum() / max(notes, 1e-9)
    moves = per_note[Output.MOVE]
    if per_note[Output.JUMP] > 0.25:
        return "octaves"
    if notes < 2.3 and per_note[Output.GATE] > 0.8 and per_note[Output.ROLE + Role.FIFTH] < 0.2:
        return "long-notes"
    if notes > 3.3 and on_beats > 0.75 and moves > 0.75 and per_note[Output.STEP] > 0.25:
        return "walking"
    if moves > 0.4 and on_beats < 0.7 and song and _has_skank(song):
        return "reggae"
    if sixteenths > 0.3 and moves > 0.4 and notes > 4:
        return "funk"
    if per_note[Output.ROLE + Role.THIRD] > 0.14 and moves > 0.65 and notes > 3.3:
        return "arpeggios"
    if per_note[Output.ROLE + Role.FIFTH] > 0.22 and moves > 0.5:
        return "fifths"
    if moves > 0.5:
        return "riffs"
    if onsets[2::4].sum() > max(1.5 * onsets[::4].sum(), 2.2):
        return "offbeats"
    return "eighths" if notes > 6 else "roots"
