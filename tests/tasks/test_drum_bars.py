"""From a take's hits to bars and notes, as another program reads them."""

import io

import numpy as np
import pretty_midi
import pytest

from tasks.drums import Hit
from tasks.drums.general_midi import Pattern
from tasks.drums.transcriber import sequence
from tasks.drums.transcriber.grid import BarGrid, quantised
from tasks.drums.transcriber.tempo import find_grid


def groove(tempo, downbeat, rush=0.0):
    """Eight loose bars, with a crash on every other one. What falls before 0 s is cut."""
    bar = [(0, 36), (8, 36), (10, 36), (4, 38), (12, 38), *((n, 42) for n in range(0, 16, 2))]
    hits = [(16 * n + place, note) for n in range(8) for place, note in bar]
    places, notes = np.transpose(sorted(hits + [(32 * n, 49) for n in range(4)]))
    times = downbeat + places * 15 / tempo * (1 - rush * places / 128)
    times = np.sort(times + np.random.default_rng(0).uniform(-0.006, 0.006, len(times)))
    return Pattern(times, notes, np.full(len(times), 100)).select(times >= 0)


def read(pattern, *options):
    return pretty_midi.PrettyMIDI(io.BytesIO(sequence.as_file(pattern, *options)))


def starts(song):
    return np.sort([note.start for note in song.instruments[0].notes])


def hit(label, kind="", pitch=None):
    made = Hit(0.0, label, 1.0, 100)
    made.kind, made.pitch = kind, pitch
    return made


@pytest.mark.parametrize(("tempo", "downbeat"), [(84, 0.01), (97, 0.71), (133, -0.9), (150, 3.3)])
def test_the_file_has_the_takes_bars_and_plays_in_time_with_it(tempo, downbeat):
    pattern = groove(tempo, downbeat)
    song = read(pattern, find_grid(pattern))
    assert song.get_tempo_changes()[1][0] == pytest.approx(tempo, abs=0.01)
    assert abs(song.get_downbeats() - (downbeat + 4 * 240 / tempo)).min() < 0.015
    assert starts(song) == pytest.approx(pattern.times, abs=2e-3)


def test_the_bars_follow_a_drummer_who_rushes():
    pattern = groove(100, 0.5, rush=0.04)
    grid = find_grid(pattern)
    snares = grid.places_of(pattern.times[pattern.notes == 38])
    assert snares % 8 == pytest.approx(4, abs=0.3)
    assert starts(read(pattern, grid)) == pytest.approx(pattern.times, abs=2e-3)


def test_a_given_downbeat_holds():
    assert find_grid(groove(100, 0.5), 1.1).places_of(1.1) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_few_hits_have_no_tempo_but_are_written(count):
    pattern = groove(100, 0.5).select(np.arange(count))
    assert find_grid(pattern) is None
    song = read(pattern, BarGrid.steady(120, 0), True)
    assert sum(len(part.notes) for part in song.instruments) == count


def test_quantised_notes_are_on_the_takes_sixteenths():
    pattern = groove(97, 0.71)
    steps = (starts(read(pattern, find_grid(pattern), True)) - 0.71) * 97 / 15
    assert len(steps) == len(pattern.times) and steps == pytest.approx(steps.round(), abs=0.01)


def test_quantising_keeps_triplets_and_flams():
    places, notes = np.array([0.1, 1.1, 1.9, 4, 5.3, 6.7, 7.8, 8.05]), np.full(8, 38)
    assert quantised(places, notes)[:6] == pytest.approx([0, 1, 2, 4, 16 / 3, 20 / 3])
    assert quantised(places, notes, 16) == pytest.approx([0, 1, 2, 4, 5, 7, 7.8, 8])


def test_each_kind_and_each_tom_has_its_note():
    hits = [hit("hihat", "open hihat"), hit("hihat"), hit("cymbal", "ride"), hit("cymbal", "crash")]
    hits += [hit("tom", pitch=hertz) for hertz in (160, 163, 110, 108, 70, 71)]
    notes = sequence.pattern_of(hits, ["cymbal", "hihat", "tom"]).notes
    assert notes.tolist() == [46, 42, 51, 49, 50, 50, 47, 47, 41, 41]
