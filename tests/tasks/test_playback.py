"""Files are heard as a synthesiser plays them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from midi_files import (
    GM,
    GM2,
    GS,
    XG,
    bend,
    control,
    make_file,
    named,
    note,
    program,
    roland,
    rpn,
    sysex,
)
from mido import MetaMessage

from tasks import midi
from tasks.bass import synthesis

SOUNDFONT = Path("/usr/share/sounds/sf2/default-GM.sf2")
needs_fluidsynth = pytest.mark.skipif(
    not (shutil.which("fluidsynth") and SOUNDFONT.exists()), reason="needs FluidSynth"
)


def heard(*tracks):
    file = midi.read(make_file(*tracks))
    return file.notes_of(range(len(file.parts)))[["start", "end", "pitch"]].tolist()


def bank(channel, number, then=32, tick=0):
    return control(tick, 0, number, channel) + program(channel, then, tick)


def pedal(down, up, number=64):
    return control(down, number, 127) + control(up, number, 0)


@pytest.mark.parametrize(
    ("setup", "kits"),
    [
        ([], {9}),
        (GS + roland("40 1a 15 02"), {9, 10}),
        (roland("40 11 15 01") + roland("40 19 15 01"), {0, 8, 9}),
        (GS + roland("40 10 15 00"), set()),
        (roland("40 1a 15 02") + roland("40 1a 02 09"), {9}),
        (roland("40 1a 15 02") + roland("40 00 7f 00", tick=1), {9}),
        (XG + bank(8, 127) + bank(3, 126), {3, 8, 9}),
        (bank(8, 127) + XG, {8, 9}),
        (XG + sysex("43 10 4c 08 02 07 02") + program(2, 8), {2, 9}),
        (XG + sysex("43 10 4c 08 02 01 7f 00 20"), {2, 9}),
        (XG + bank(8, 127) + bank(8, 0, tick=1), {9}),
        (XG + control(0, 0, 127, 8), {9}),
        (XG + bank(9, 0, then=16), {9}),
        (XG + bank(9, 0, then=33), set()),
        (bank(8, 127), {9}),
        (XG + GS + bank(8, 127), {9}),
        (GM2 + bank(4, 120) + bank(9, 121), {4}),
        (GM + bank(4, 120), {9}),
    ],
)
def test_which_channels_are_kits(setup, kits):
    file = midi.read(make_file(setup, *(note(4, 1, 36, channel) for channel in range(16))))
    assert {part.channel for part in file.parts if part.is_drums} == kits
    strict = midi.read(midi.tidied(file))
    assert [part.channel == 9 for part in strict.parts] == [n in kits for n in range(16)]


def test_a_kit_on_one_port_is_none_on_another():
    second = [(0, MetaMessage("midi_port", port=1))]
    file = midi.read(make_file(roland("40 11 15 01") + note(0, 1, 36), second + note(0, 1, 36)))
    assert [part.is_drums for part in file.parts] == [True, False]


@pytest.mark.parametrize(
    ("names", "is_drums"),
    [
        (
            ["Drums", "drum_kit 2", "EZdrummer", "Perc.", "Batería", "ﾄﾞﾗﾑ", "Bass Drum", "HiHat"],
            True,
        ),
        (["Steel Drums", "Perc Organ", "Drums of War", "What", "Kitchen", "Drum & Bass"], False),
    ],
)
def test_drums_by_name(names, is_drums):
    tracks = [named(name) + note(0, 1, 36) for name in names]
    assert {part.is_drums for part in midi.read(make_file(*tracks)).parts} == {is_drums}


def test_a_name_makes_no_drums_of_an_instrument_or_a_whole_song():
    tune = [event for step in range(8) for event in note(step, 1, 60 + step)]
    tracks = [
        named("Drums") + program(1, 47) + note(0, 1, 40, 1),
        named("Drums") + note(0, 1, 60, 2) + note(0, 1, 60, 3),
        named("Tom") + tune,
    ]
    assert not any(part.is_drums for part in midi.read(make_file(*tracks)).parts)


def test_a_sampler_with_one_drum_plays_it_on_any_key():
    assert heard(named("Kick") + note(0, 1, 60), named("Snare") + note(1, 1, 40)) == [
        (0, 1, 36),
        (1, 2, 40),
    ]


def test_a_program_holds_from_its_change_to_the_next_reset():
    notes = [event for tick in (0, 4, 8) for event in note(tick, 1, 40)]
    file = midi.read(make_file(sysex("7e 7f 09 01", tick=6), program(0, 33, tick=4) + notes))
    assert [file.parts[n].program for n in file.notes["part"]] == [0, 33, 0]


@pytest.mark.parametrize(
    ("controls", "ends"),
    [
        (pedal(1, 16), [16, 16]),
        (pedal(3, 16), [2, 16]),
        (pedal(1, 5), [5, 6]),
        (pedal(0, 3) + pedal(3, 9), [3, 9]),
        (control(1, 64, 63), [2, 6]),
        (control(1, 64, 127, channel=1), [2, 6]),
        (control(1, 64, 127), [34, 38]),
        (pedal(1, 99), [34, 38]),
        (program(0, 89) + pedal(1, 99), [99, 99]),
        (pedal(1, 16, number=66), [16, 6]),
        (pedal(1, 16) + control(9, 121, 0), [9, 9]),
        (pedal(1, 16) + control(9, 120, 0), [9, 9]),
        (pedal(1, 16) + control(9, 123, 0), [16, 16]),
        (control(5, 123, 0), [2, 5]),
    ],
)
def test_pedals(controls, ends):
    notes = note(0, 2, 48) + note(4, 2, 52)
    assert heard(notes + controls) == heard(notes, controls) == [(0, ends[0], 48), (4, ends[1], 52)]


def test_a_key_struck_again_under_the_pedal_sounds_once():
    assert heard(pedal(0, 16) + note(0, 1, 48) + note(4, 1, 48)) == [(0, 4, 48), (4, 16, 48)]


def test_a_pedal_reaches_the_other_hand_but_not_the_other_tracks_of_an_export():
    tracks = [pedal(0, 8) + note(0, 1, 48), note(0, 1, 60), note(0, 1, 72)]
    assert [end for _, end, _ in heard(*tracks[:2])] == [8, 8]
    assert [end for _, end, _ in heard(*tracks)] == [8, 1, 1]


TUNINGS = [
    (bend(0, 1), 2),
    (rpn(0, 12) + bend(0, -0.25), -3),
    (rpn(2, 69), 5),
    (rpn(2, 60) + bend(1, 0.5), -3),
    (rpn(1, 0), -1),
    (rpn(0, 2) + control(0, 99, 1) + control(0, 98, 8) + control(0, 6, 24) + bend(0, 1), 2),
    (rpn(2, 66) + control(0, 101, 127) + control(0, 100, 127) + control(0, 6, 0), 2),
    (bend(0, 1) + control(1, 121, 0), 0),
    (bend(0, 1, channel=1), 0),
]


@pytest.mark.parametrize(
    ("setup", "semitones"),
    [
        *TUNINGS,
        (roland("40 11 16 43"), 3),
        (XG + sysex("43 10 4c 08 00 08 3e"), -2),
        (sysex("7f 7f 04 04 00 45"), 0),  # the new bass is moved too
        (bend(0, 0.25), 0),
        (bend(0, -1) + bend(5, 0), 0),
        (bend(6, 1), 2),
    ],
)
def test_tuning_and_bends(setup, semitones):
    assert heard(setup + note(4, 8, 69)) == [(4, 12, 69 + semitones)]


@needs_fluidsynth
@pytest.mark.parametrize(("setup", "semitones"), TUNINGS)
def test_fluidsynth_plays_those_pitches(setup, semitones):
    sound = synthesis.render(make_file(program(0, 79) + setup + note(4, 8, 69)), SOUNDFONT, 22_050)
    hertz = abs(np.fft.rfft(sound)).argmax() * 22_050 / len(sound)
    assert 12 * np.log2(hertz / 440) == pytest.approx(semitones, abs=0.3)


def test_a_long_note_that_is_bent_and_held_becomes_two_and_a_drum_is_not_bent():
    drum = bend(0, 1, 9) + note(0, 1, 36, 9)
    assert heard(note(0, 32, 60) + bend(16, -1), drum) == [(0, 1, 36), (0, 16, 60), (16, 32, 58)]


@pytest.mark.parametrize(
    ("number", "low", "length", "lowest", "is_heard"),
    [
        (0, 0, 16, 55, False),
        (33, 14, 1, 28, False),
        (0, 24, 1, 55, False),
        (40, 33, 16, 55, False),
        (38, 19, 1, 22, True),
        (0, 24, 16, 55, True),
        (0, 31, 1, 55, True),
    ],
)
def test_keyswitches(number, low, length, lowest, is_heard):
    tune = [event for step in range(6) for event in note(step, 1, lowest + step)]
    pitches = [pitch for *_, pitch in heard(program(0, number) + note(0, length, low) + tune)]
    assert pitches == [low] * is_heard + [*range(lowest, lowest + 6)]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", ["Flûte", "ベース", "Бас", "é"]),
        ("shift_jis", ["ピアノ", "ﾍﾞｰｽ", "弦", "Piano右手", "ｷﾞﾀｰ 1"]),
        ("latin-1", ["Flûte", "Órgão", "Kontrabaß", "Téléphone", "Bläser"]),
        ("latin-1", ["Ça", "À toi", "Öl", "ÓRGÃO", "Piano nº 2", "© 1998 Yamaha"]),
        ("shift_jis", ["ｵﾙｶﾞﾝ", "ﾒﾛ", "ｷｯｸ", "歌"]),
        ("utf-8-sig", ["Flûte"]),
    ],
)
def test_names(encoding, names):
    file = midi.read(make_file(*(named(f"{name}\0", encoding) + note(0, 1, 60) for name in names)))
    assert [part.name for part in file.parts] == names


def test_a_new_part_avoids_what_exclusive_messages_changed_and_outlasts_resets():
    setup = roland("40 12 15 01") + roland("40 13 16 45") + roland("40 14 02 10")
    file = midi.read(make_file(setup + note(0, 1, 60) + sysex("7e 7f 09 01", tick=6)))
    new = midi.read(midi.with_part(file, midi.make_notes([0, 8], [2, 10], 40), "Bass", 33))
    assert new.parts[1:] == [midi.Part(1, 4, 33, "Bass")]


def test_a_keyboard_sounds_what_a_file_of_the_same_messages_does():
    random = np.random.default_rng(0)
    events = program(0, 19)
    for tick in range(0, 400, 4):
        events += note(tick, 2, int(random.integers(60, 66)))
        number = int(random.choice([64, 64, 64, 66, 120, 121, 123]))
        events += control(tick + int(random.choice([1, 3])), number, int(random.choice([0, 127])))
    events += control(400, 121, 0)
    notes = midi.read(make_file(events)).notes
    keyboard = midi.Keyboard()
    for tick, message in sorted(events[1:], key=lambda event: event[0]):
        if message.is_cc():
            keyboard.control(message.control, message.value)
        else:
            (keyboard.press if message.type == "note_on" else keyboard.release)(message.note)
        assert keyboard.sounding == set(
            notes["pitch"][(notes["start"] <= tick) & (tick < notes["end"])]
        )
