import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.bass.chart import Chart, chord_of

NAMES = ["C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"]
CLEAN = Chart.parse("C G/B Am7 F")


@pytest.mark.parametrize(
    ("symbols", "notes"),
    [
        ("C c", "C E G"),
        ("Am am Amin A- Ami", "A C E"),
        ("G/B g/b", "B G D"),
        ("Bb7 B♭7 bb7", "Bb D F Ab"),
        ("Cmaj7 CM7 CΔ CΔ7 CMaj7 CMAJ7 Cma7", "C E G B"),
        ("F#m7b5 F#ø F♯ø7 F#m7(b5) F#-7-5", "F# A C E"),
        ("Cdim7 C°7 Co7", "C Eb F# A"),
        ("Caug C+", "C E Ab"),
        ("Dsus4 Dsus D4", "D G A"),
        ("D7sus4", "D G A C"),
        ("Dsus2", "D E A"),
        ("E5", "E B"),
        ("Cadd9 C(add9) C2", "C E G D"),
        ("Cmadd9", "C Eb G D"),
        ("C6/9 C69", "C E G A D"),
        ("CmMaj7 Cm(maj7) CmM7", "C Eb G B"),
        ("E7#9 E7(#9)", "E Ab B D G"),
    ],
)
def test_chords_are_spelled_as_in_a_fake_book(symbols, notes):
    tones = [NAMES.index(name) for name in notes.split()]
    assert {chord_of(symbol) for symbol in symbols.split()} == {(tones[0], frozenset(tones))}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        "C, G/B, Am7, F",
        "C;G/B;Am7;F\r\n",
        "c\tg/b\n\n\nam7\tf",
        "| C | G/B |\n| Am7 | F ||",
        "Été à Paris\nKey: C\n\n[Verse]\nC G/B\nChorus: Am7 F\n# the end",
        '"C","G/B","Am7","F"',
    ],
)
def test_a_chart_as_people_save_it(content, encoding, tmp_path):
    (path := tmp_path / "chart.txt").write_bytes(content.encode(encoding))
    assert Chart.read(path) == Chart.read(str(path)) == CLEAN


def test_bars_are_divided_held_and_repeated():
    chart = Chart.parse("|: C G | Am / / F :| % | N.C. |")
    roots, _, sounds = chart.at(np.arange(28) / 4)
    assert roots[:20].tolist() == [0, 0, 7, 7, 9, 9, 9, 5] * 2 + [9, 9, 9, 5]
    assert sounds.tolist() == [True] * 20 + [False] * 4 + [True] * 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("C G Hm F", "'Hm' is not a chord"),
        ("C G\nAm Fx7", "'Fx7' in line 2"),
        ("Cx7 Gx7\nAm F", "'Cx7' in line 1"),
        ("C AM", "major or minor"),
        ("% C", "needs a chord before"),
        ("", "no chords"),
        ("missing.txt", "there is no chord chart"),
        ("C " * 20_000, "at most"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named(content, cause):
    with pytest.raises(ValueError, match=cause):
        Chart.read(content)


@given(st.text("ACGbm#7/|:% x2()[]\n.-s", max_size=30))
def test_any_text_is_a_chart_or_refused(content):
    try:
        chart = Chart.parse(content)
    except ValueError:
        return
    assert chart.at(np.arange(16 * len(chart.bars)) / 16)[2].any()
