import contextlib

import numpy as np
import pytest
import symusic
from hypothesis import given, settings
from hypothesis import strategies as st
from midi_files import events_of, make_file, note, program
from mido import Message, MetaMessage

from tasks import midi

LINE = midi.make_notes([0, 2.5], [2, 4], [40, 43])


def rows(notes):
    return notes[["start", "end", "pitch"]].tolist()


def test_notes_parts_metres_and_tempos():
    conductor = [
        (8, MetaMessage("time_signature", numerator=6, denominator=8)),
        *program(2, 33),
        *program(2, 5, tick=20),
    ]
    played = [
        (0, MetaMessage("track_name", name="Low")),
        (4, MetaMessage("set_tempo", tempo=10**6)),
    ]
    file = midi.read(make_file(conductor, played + note(1, 3, 40, 2) + note(20, 1, 41, 2)))
    assert rows(file.notes) == [(1, 4, 40), (20, 21, 41)]
    expected = [midi.Part(1, 2, number, "Low") for number in (33, 5)]
    assert [file.parts[n] for n in file.notes["part"]] == expected
    assert np.array(file.bars_at(np.array([7, 21]))).T.tolist() == [[7, 16, 4], [1, 12, 2]]
    assert file.tempo_at(np.array([3, 4])).tolist() == [0.125, 0.25]


def test_untidy_notes():
    late_end = note(4, 4, 50)[:1] + note(0, 4, 50) + note(4, 4, 50)[1:]
    by_velocity = [note(0, 0, 60)[0], (3, Message("note_on", note=60, velocity=0))]
    events = late_end + by_velocity + note(1, 0, 36, 9) + note(9, 0, 70)[:1] + note(0, 2, 80)[1:]
    notes = midi.read(make_file(events, form=0)).notes
    assert rows(notes) == [(0, 4, 50), (0, 3, 60), (1, 1, 36), (4, 8, 50), (9, 13, 70)]


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(1, 999)), max_size=40))
def test_written_notes_read_back(spans):
    start, length = np.array(spans).reshape(-1, 2).T / 8
    notes = midi.make_notes(start, start + length, np.arange(len(spans)), 77)
    content = midi.compose([midi.Part(0, 3, 20, "Organ")], notes)
    assert rows(midi.read(content).notes) == rows(notes)
    struck = [(t / 120, m.note) for t, m in events_of(content)[0] if m.type == "note_on"]
    assert struck == notes[["start", "pitch"]].tolist()


def test_a_new_part_leaves_every_other_event():
    others = [
        (0, Message("sysex", data=[0x7E, 0x7F, 9, 1])),
        (1, Message("pitchwheel", channel=1, pitch=900)),
        (5, MetaMessage("lyrics", text="la" * 100)),
        *program(1, 33),
        *note(0, 300, 60),
    ]
    file = midi.read(make_file(others + note(2, 2, 30, 1), form=0))
    kept, new = events_of(midi.with_part(file, LINE, "Bass", 34, without=[1]))
    assert kept == events_of(make_file(others))[0]
    assert {message.channel for _, message in new if not message.is_meta} == {2}


def test_a_second_port_when_no_channel_is_free():
    file = midi.read(make_file([e for channel in range(16) for e in note(0, 1, 60, channel)]))
    new = events_of(midi.with_part(file, LINE, "Bass", 33))[-1]
    assert [message.port for _, message in new if message.type == "midi_port"] == [1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"RIFF and so on, but no music", "not a MIDI file"),
        (make_file(note(0, 1, 60))[:-3], "truncated in track 1"),
        (make_file(note(2**27, 1, 60)), "longer than"),
        (make_file(note(0, 1, 60), resolution=-6360), "SMPTE"),
        (make_file([], [], form=2), "type 2"),
    ],
)
def test_refusals_name_their_cause(content, cause):
    with pytest.raises(ValueError, match=cause):
        midi.read(content)


@settings(max_examples=400)
@given(st.dictionaries(st.integers(0, 70), st.integers(0, 255), min_size=1, max_size=4))
def test_a_damaged_file_is_refused_or_survives_a_round_trip(damage):
    metre = [(0, MetaMessage("time_signature"))]
    content = bytearray(make_file(metre + program(0, 3) + note(0, 200, 60), note(3, 1, 40, 9) * 3))
    for place, value in damage.items():
        content[place] = value
    file = None
    with contextlib.suppress(ValueError):
        file = midi.read(bytes(content))
    if file:
        assert len(midi.read(midi.with_part(file, LINE, "Bass", 33)).notes) == len(file.notes) + 2


def test_real_songs_agree_with_symusic(shared_data):
    for path in midi.find_files(shared_data / "midi/thesis/test"):
        score, notes = symusic.Score.from_midi(path.read_bytes()), midi.read(path).notes
        theirs = [(n.time * 4 / score.tpq, n.pitch) for t in score.tracks for n in t.notes]
        # symusic drops a drum hit that is never ended.
        assert set(theirs) <= set(notes[["start", "pitch"]].tolist())
        assert len(notes) - len(theirs) <= 1
