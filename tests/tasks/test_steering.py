"""What a songwriter asks of the shipped bassist, and what should come back."""

import io
from pathlib import Path

import numpy as np
import pretty_midi
import pytest
from midi_files import events_of, make_file, note, program
from mido import Message

from tasks import midi
from tasks.bass import LiveBassist, accompany, character
from tasks.bass.song import Song
from tasks.bass.style import STYLES

SAVED = Path(__file__).parents[1] / "saved"
ROOTS = [0, 7, 9, 5]
CHORDS = [(48, 52, 55), (55, 59, 62), (57, 60, 64), (53, 57, 60)]
RIFF = [(0, 2, 0, 110), (3, 1, 0, 70), (6, 2, 7, 90), (10, 1, 12, 100), (14, 2, 10, 80)]


def pad(chords=CHORDS, bars=16):
    chord = (chords[bar % len(chords)] for bar in range(bars))
    return [e for bar, keys in enumerate(chord) for key in keys for e in note(16 * bar, 16, key)]


def drums(kicks=(0, 6, 10), bars=16):
    hits = {36: kicks, 38: (4, 12), 42: range(0, 16, 2)}
    places = [(16 * bar + at, key) for bar in range(bars) for key in hits for at in hits[key]]
    return [event for step, key in places for event in note(step, 1, key, 9)]


def riff(lows):
    events = [*program(1, 34), (0, Message("control_change", channel=1, control=7, value=77))]
    for bar, low in enumerate(lows):
        for at, length, interval, velocity in RIFF:
            on, off = note(16 * bar + at, length, low + interval, 1)
            events += [(on[0], on[1].copy(velocity=velocity)), off]
    return events


def rows(notes):
    return notes[["start", "end", "pitch", "velocity"]].tolist()


def on_downbeats(line):
    return (line["pitch"][line["start"] % 16 == 0] % 12).tolist()


@pytest.fixture
def played(tmp_path):
    """The new line for a song of these tracks."""

    def run(*tracks, resolution=4, **options):
        (song := tmp_path / "song.mid").write_bytes(make_file(*tracks, resolution=resolution))
        accompany(song if tracks else None, tmp_path / "out.mid", **options)
        file = midi.read(tmp_path / "out.mid")
        return file.notes_of([len(file.parts) - 1])

    return run


@pytest.mark.parametrize("style", [None, *STYLES])
def test_a_loop_gets_a_groove_that_repeats_and_ends_inside_it(played, style):
    line = played(pad(), drums(), style=style)
    loops = [line[line["start"] // 64 == n][["start", "pitch"]].tolist() for n in range(3)]
    assert loops[0] and all(loops[0] == [(s % 64, p) for s, p in loop] for loop in loops)
    assert line["end"].max() <= 256 and line["pitch"][-1] % 12 == ROOTS[-1]


def test_styles_play_what_they_are_named_for(played):
    lines = {style: played(pad(), drums(), style=style) for style in STYLES}
    song = Song.of("", midi.read(make_file(pad())))

    def share(style, interval):
        roots = np.array(ROOTS)[(lines[style]["start"] // 16 % 4).astype(int)]
        return np.mean((lines[style]["pitch"] - roots) % 12 == interval)

    assert len({str(rows(line)) for line in lines.values()}) == len(STYLES) >= 8
    assert len(lines["long-notes"]) <= 2 * 16 and len(lines["eighths"]) >= 7 * 16
    assert share("roots", 0) > 0.8 and share("fifths", 7) > 0.2
    assert np.mean(abs(np.diff(lines["octaves"]["pitch"])) == 12) > 0.4
    assert np.mean(lines["offbeats"]["start"] % 4 == 2) > 0.7
    assert np.mean(lines["funk"]["start"] % 2 == 1) > 0.15
    walk = character.of_line(lines["walking"], song)
    assert np.mean(lines["walking"]["start"] % 4 == 0) > 0.9
    assert walk["same_class"] < 0.2 and walk["stepwise"] > 0.25


@pytest.mark.parametrize("kicks", [(0, 3, 6, 10), (0, 8, 10), (0, 4, 8, 12)])
def test_under_pads_it_locks_to_the_kick(played, kicks):
    places = played(pad(), drums(kicks))["start"] % 16
    assert np.isin(places, kicks).sum() >= 0.9 * 16 * len(kicks)


def test_takes_differ_in_rhythm_and_say_their_style(command, tmp_path):
    (song := tmp_path / "a.mid").write_bytes(make_file(pad(), drums()))
    run = command("tasks.bass.play", song, "-o", tmp_path / "out", "--takes", "4")
    lines = [Song.of("", midi.read(path)).bass for path in (tmp_path / "out").iterdir()]
    assert len({str(line["start"]) for line in lines}) == run.output.count("style") == 4


@pytest.mark.parametrize("density", [0.3, 0.6])
def test_density_keeps_that_share_and_the_downbeats(played, density):
    full, thin = (played(pad(), drums(), style="eighths", density=d) for d in (1, density))
    assert len(thin) / len(full) == pytest.approx(density, abs=0.1)
    assert np.isin(thin["start"], full["start"]).all() and on_downbeats(thin) == ROOTS * 4


def test_inverted_chords_get_their_roots(played):
    inverted = [(60, 64, 67), (59, 62, 67), (60, 64, 69), (60, 65, 69)]
    assert on_downbeats(played(pad(inverted, 8))) == ROOTS * 2


def test_a_chart_overrules_the_band_and_needs_none(played, tmp_path):
    rootless = [(53, 57, 60, 64), (53, 57, 59, 64), (52, 55, 59, 62), (55, 58, 61, 65)]
    assert on_downbeats(played(pad(rootless, 8), chords="Dm7 G7 Cmaj7 A7")) == [2, 7, 0, 9] * 2
    assert on_downbeats(played(drums(bars=4), chords="C G/B Am7 F")) == [0, 11, 9, 5]
    waltz = played(chords="C | N.C. | G D/F# D/F# | Em", metre="3/4", tempo=90)
    starts = dict(zip(waltz["start"], waltz["pitch"] % 12, strict=True))
    assert [starts[step] for step in (0, 24, 28, 36)] == [0, 7, 6, 4]
    assert not ((waltz["end"] > 12) & (waltz["start"] < 24)).any()
    assert pretty_midi.PrettyMIDI(str(tmp_path / "out.mid")).get_end_time() == pytest.approx(8)


def test_a_melody_is_harmonised_and_not_doubled(played):
    bars = [
        (64, 64, 65, 67),
        (62, 62, 67, 71),
        (69, 65, 69, 72),
        (67, 65, 62, 59),
        (64, 62, 60, 60),
    ]
    tune = [key for bar in bars for key in bar]
    line = played([event for n, key in enumerate(tune) for event in note(4 * n, 4, key + 12)])
    assert on_downbeats(line) == [0, 7, 5, 7, 0]


@pytest.mark.parametrize("tempo", [72, 87, 131])
def test_a_take_without_a_click_gets_a_note_on_each_change(played, tempo):
    rng = np.random.default_rng(tempo)
    beats = 1234 + np.cumsum(960 * 60 / tempo * (1 + 0.05 * np.sin(np.arange(64) / 8)))
    events = []
    for n, tick in enumerate(beats):
        chord, length = CHORDS[n // 4 % 4], round(0.9 * 960 * 60 / tempo)
        for key in chord:
            events += note(round(tick + rng.normal(0, 8)), length, key + 12)
        if not n % 4:
            events += note(round(tick), 4 * length, chord[0] - 12)
    line = played(events, resolution=480)
    nearest = abs(line["start"] - beats[::4, None] / 120).argmin(1)
    assert line["start"][nearest] == pytest.approx(beats[::4] / 120, abs=0.25)
    assert (line["pitch"][nearest] % 12).tolist() == ROOTS * 4


def test_a_riff_is_continued_note_for_note(played, tmp_path):
    lows = [36, 31, 33, 29]
    line = played(pad(), drums(), riff(lows * 2), continue_bass=True)
    whole = midi.read(make_file(riff(lows * 4))).notes
    assert rows(line) == rows(whole[whole["start"] >= 128])
    *old, new = events_of((tmp_path / "out.mid").read_bytes())
    assert old == events_of((tmp_path / "song.mid").read_bytes())
    assert {(m.control, m.value) for _, m in new if m.type == "control_change"} == {(7, 77)}


def test_a_riff_moves_to_chords_that_it_never_had(played):
    band = pad([CHORDS[0]] * 4 + [(50, 54, 57)] * 2 + [(46, 50, 53)] * 2, 8)
    line = played(band, drums(bars=8), riff([36] * 4), continue_bass=True)
    whole = midi.read(make_file(riff([36] * 4 + [38, 38, 34, 34]))).notes
    wanted, touch = whole[whole["start"] >= 64], ["start", "end", "velocity"]
    assert line[touch].tolist() == wanted[touch].tolist()
    # Its seventh gives way where it does not suit the key, and at the end.
    assert (line["pitch"] == wanted["pitch"])[line["start"] % 16 != 14].all()


def test_like_takes_the_groove_of_another_song(played, tmp_path):
    other = make_file(pad([(50, 53, 57)]), drums((0, 8)), riff([38] * 16))
    (example := tmp_path / "other.mid").write_bytes(other)
    line = played(pad(), drums((0, 8)), like=example)
    assert set(line["start"] % 16) == {at for at, *_ in RIFF} and on_downbeats(line) == ROOTS * 4
    with pytest.raises(ValueError, match="never overwritten"):
        accompany(tmp_path / "song.mid", example, like=example)


def test_only_the_given_bars_are_rewritten(played, tmp_path):
    tracks = pad(), drums(), riff([36, 31, 33, 29] * 4)
    line = played(*tracks, bars="5-6,16", style="walking")
    assert set(line["start"] // 16) == {4, 5, 15} and len(line) >= 10
    before, after = (midi.read(tmp_path / name).notes_of([2]) for name in ("song.mid", "out.mid"))
    assert rows(after) == rows(before[~np.isin(before["start"] // 16, [4, 5, 15])])
    song = pretty_midi.PrettyMIDI(io.BytesIO(make_file(*tracks)))
    *_, kept, new = accompany(song, bars=[5, 6, 16], style="walking").instruments
    assert (len(kept.notes), len(new.notes)) == (len(after), len(line))


def test_it_sits_out_a_thin_intro_unless_asked_for_those_bars(played):
    def later(events):
        return [(tick + 64, message) for tick, message in events]

    tune = [e for step in range(0, 64, 4) for e in note(step, 2, 72 + step // 4 % 3 * 2, 2)]
    tracks = [*program(2, 73), *tune], later(pad()), later(drums())
    assert played(*tracks)["start"][0] >= 56
    assert set(played(*tracks, bars="1-2")["start"] // 16) == {0, 1}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"style": "polka"}, "no style 'polka'; this model has long-notes"),
        ({"style": "funk", "continue_bass": True}, "choose one"),
        ({"continue_bass": True}, "already plays to the end"),
        ({"bars": "9-4"}, "count up from 1"),
        ({"bars": "17"}, "it has 16 bars"),
        ({"tempo": 100}, "its own tempo"),
        ({"like": SAVED / "take.flac"}, "cannot play like"),
        ({"model": SAVED / "accompanist.safetensors", "chords": "C"}, "no grooves"),
    ],
)
def test_a_request_that_cannot_be_met_names_its_cause(played, options, cause):
    with pytest.raises(ValueError, match=cause):
        played(pad(), riff([36] * 16), **options)


def live_line(live, bars, band=True):
    notes, heard = {}, ()
    for step in range(16 * bars):
        if found := live.step(*heard):
            notes[step] = found.pitch
        chord = CHORDS[step // 16 % 4]
        kit = {36: 100} if step % 8 == 0 else {42: 80} if step % 2 == 0 else {}
        heard = (dict.fromkeys(chord * (step % 8 == 0), 90), chord, kit) if band else ()
    return notes


@pytest.mark.parametrize("band", [True, False])
def test_live_with_a_chart_every_downbeat_is_right(band):
    notes = live_line(LiveBassist(chords="C G Am F", style="walking"), 12, band)
    assert [notes[16 * bar] % 12 for bar in range(12)] == ROOTS * 3
    assert np.mean([step % 4 == 0 for step in notes]) > 0.85 and len(notes) > 36


def test_live_it_plays_under_a_held_chord():
    live = LiveBassist()
    notes = [live.step(sounding=[50, 57, 62]) for _ in range(64)]
    assert all(any(notes[bar : bar + 16]) for bar in range(16, 64, 16))


def test_live_settings_change_as_it_plays():
    live = LiveBassist(style="eighths")
    full = len(live_line(live, 8))
    live.density = 0.5
    assert len(live_line(live, 8)) / full == pytest.approx(0.5, abs=0.15)
    live.step()
    live.chords, live.style = "Eb", "long notes"
    later = [live.step() for _ in range(16)]
    assert later[15].pitch % 12 == 3
    with pytest.raises(ValueError, match="no style"):
        live.style = "polka"
    assert live.style == "long notes"


def test_a_live_bassist_of_version_0_1_plays_as_it_does_on_a_file():
    from tasks.bass import bassists
    from tasks.bass.style import Style

    kit = {0: 36, 2: 42, 4: 42, 6: 42}
    struck = [e for at in range(0, 64, 8) for k in CHORDS[at // 16] for e in note(at, 8, k)]
    hits = [e for at in range(0, 64, 2) for e in note(at, 1, kit[at % 8], 9)]
    song = Song.of("", midi.read(make_file(struck, hits)))
    song.band["velocity"] = 90
    song.drums["velocity"] = np.where(song.drums["pitch"] == 36, 100, 80)
    (line,) = bassists.load(SAVED / "causal.safetensors").bassist.play([song], Style(0))
    notes = live_line(LiveBassist(SAVED / "causal.safetensors"), 4)
    assert len(notes) > 4 and notes == dict(line[["start", "pitch"]].tolist())


def test_the_measures_of_a_line():
    band = midi.read(make_file(pad([CHORDS[0]], 6)))
    starts = np.arange(0, 96, 4)
    line = midi.make_notes(starts, starts + 3, [36, 48, 47, 43] * 6, [80, 100] * 12)
    assert character.of_line(line, Song.of("", band)) == pytest.approx(
        {
            "same_class": 6 / 23,
            "stepwise": 6 / 23,
            "octave_songs": 1,
            "gate": 0.75,
            "velocity_sd": 10,
            "steady": 1,
            "clashes": 0.25,
        }
    )
