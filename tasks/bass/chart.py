"""Chord charts: "C G/B Am7 F" has a chord for each bar, and "C G | Am" divides bars by lines."""

import os
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tasks import midi
from tasks.common import text
from tasks.midi import Notes

MAX_CHARACTERS = 25_000
MAX_BARS = 1000
# How a chart is played: its bass notes from C3 up, and its other tones from C4.
BASS_OCTAVE = 48
CHORD_OCTAVE = 60
CHORD_VELOCITY = 72

_NOTES = {"c": 0, "d": 2, "e": 4, "f": 5, "g": 7, "a": 9, "b": 11}
_ACCIDENTALS = {"": 0, "#": 1, "+": 1, "b": -1, "-": -1}
_DEGREES = {"2": 2, "4": 5, "5": 7, "6": 9, "7": 10, "9": 2, "11": 5, "13": 9}
_SPELLINGS = str.maketrans({"♯": "#", "♭": "b", "∆": "Δ", "△": "Δ", "^": "Δ", "\u2212": "-"})
_SYMBOL = re.compile(
    r"(?P<root>[a-g][#b]?)"
    r"(?P<triad>min|mi|m(?!a(?!dd))|-|dim|°|o(?!mit)|ø|aug|\+)?"
    r"(?P<major>maj|ma|δ)?"
    r"(?P<top>69|6/9|13|11|[245679])?"
    r"(?P<changes>(sus[24]?|add[#b]?(?:11|13|[2469])|[#b+-](?:11|13|[59])|(?:no|omit)[35]|alt|\+)*)"
    r"(/(?P<bass>[a-g][#b]?))?"
)
_CHANGE = re.compile(r"(sus|add|no|omit|alt|)([#b+-]?)(11|13|\d|)")
_SECTION = re.compile(r"^\s*(\[(?![A-G][^\] ]{0,2}\])[^\]]*\]|[^\W\d][\w -]*:(?!\|))")
_REPEATED = re.compile(r"\|:([^:]*):\|(?:\s*\(?[x\u00d7](\d{1,2})\)?)?", re.IGNORECASE)
_HOLDS = ("/", ".", "-", "%")
_NO_CHORD = ("n.c.", "n.c", "nc")


class Chord(NamedTuple):
    bass: int  # a pitch class
    tones: frozenset[int]  # none, for "N.C."


class _Table(NamedTuple):
    """A chart's chords in order."""

    starts: Array  # (chords,) in bars
    basses: Array  # (chords,) pitch classes
    tones: Array  # (chords, 12) ones and zeros


def _pitch_class(name: str) -> int:
    return (_NOTES[name[0]] + _ACCIDENTALS[name[1:]]) % 12


def _intervals(triad: str, major: bool, top: str, changes: str) -> set[int]:
    """A chord's tones in semitones above its root, from the parts of its symbol."""
    diminished = triad in ("dim", "°", "o", "ø")
    third = 3 if diminished or triad in ("min", "mi", "m", "-") else 4
    if diminished:
        fifth = 6
    elif triad in ("aug", "+"):
        fifth = 8
    else:
        fifth = 7
    if major:
        seventh = 11
    elif diminished and triad != "ø":
        seventh = 9
    else:
        seventh = 10
    tones = {0, third, fifth}
    if top in ("7", "9", "11", "13") or triad == "ø":
        tones.add(seventh)
    if top not in ("", "5", "7"):
        tones |= {9, 2} if top in ("69", "6/9") else {_DEGREES[top]}
    if top in ("4", "5"):
        tones.remove(third)
    for word, accidental, degree in _CHANGE.findall(changes):
        if word == "sus":
            tones = tones - {third} | {_DEGREES[degree or "4"]}
        elif word in ("no", "omit"):
            tones.discard(third if degree == "3" else fifth)
        elif word == "alt":
            tones = tones - {fifth} | {1, 8, 10}
        elif degree or accidental:
            natural = _DEGREES[degree or "5"]
            tones = tones - {natural} | {natural + _ACCIDENTALS[accidental]}
    return tones


def chord_of(symbol: str) -> Chord | None:
    """None if it is no chord. Letter case counts only in M7, which is a major seventh."""
    if symbol.lower() in _NO_CHORD:
        return Chord(0, frozenset())
    plain = re.sub(r"[()]", "", symbol.translate(_SPELLINGS))
    plain = re.sub(r"Δ(?!\d)", "Δ7", plain)
    plain = re.sub(r"(?<![Ii])M(?=7|9|11|13)", "maj", plain)
    found = _SYMBOL.fullmatch(plain.lower())
    if not found:
        return None
    if re.match(r"[A-G][#bB]?M(?![AaIi])", plain):
        raise ValueError(
            f"{symbol} could be major or minor: write m for minor, and nothing for major"
        )
    root = _pitch_class(found["root"])
    intervals = _intervals(
        found["triad"] or "", bool(found["major"]), found["top"] or "", found["changes"]
    )
    bass = _pitch_class(found["bass"]) if found["bass"] else root
    return Chord(bass, frozenset({bass, *((root + interval) % 12 for interval in intervals)}))


def _words(line: str) -> list[str]:
    joined = re.sub(r"\([^()|]*\)", lambda group: re.sub(r"[\s,]", "", group[0]), line)
    return re.findall(r"""[^\s,;|"']+""", joined)


def _is_title(line: str) -> bool:
    """Most of its words are no chords, nor look like mistyped ones."""
    words = [word for word in _words(line) if re.search(r"\w", word)]
    chords = sum(bool(chord_of(w) or re.fullmatch(r"[A-H]([#b]?m?|\w*\d.*)", w)) for w in words)
    return "|" not in line and 2 * chords < len(words)


def _lines(content: str) -> list[str]:
    """Without a title, section names and comments, and with repeats written out."""
    lines = unicodedata.normalize("NFKC", content).splitlines()
    lines = [re.sub(r"(^|\s)(#|//(?!/))\s.*|^#.*", "", line) for line in lines]
    lines = [re.sub(r"(?i)^(key|capo|tempo|time|title|sep)\s*[:=].*", "", line) for line in lines]
    lines = [_SECTION.sub("", line) for line in lines]
    first = next((n for n, line in enumerate(lines) if _words(line) and not _is_title(line)), 0)
    return [""] * first + lines[first:]


@dataclass(frozen=True)
class Chart:
    """Bars, each divided equally among its chords. It repeats for as long as the song lasts."""

    bars: tuple[tuple[Chord, ...], ...]

    @classmethod
    def read(cls, source: str | os.PathLike[str]) -> Self:
        """From the chords themselves, or from a text file of them."""
        if not os.path.isfile(source):
            if not isinstance(source, str) or re.search(r"\.[A-Za-z]{2,4}$", source):
                raise ValueError(f"there is no chord chart {source}")
            return cls.parse(source)
        with Path(source).open("rb") as file:
            content = text.of_table(file.read(4 * MAX_CHARACTERS + 8))
        if content is None or "\0" in content:
            raise ValueError(f"{source} is not a text file")
        try:
            return cls.parse(content)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from error

    @classmethod
    def parse(cls, content: str) -> Self:
        if len(content) > MAX_CHARACTERS:
            raise ValueError(f"a chord chart may have at most {MAX_CHARACTERS:,} characters")
        lines = _lines(content)
        for number, line in enumerate(lines, 1):
            for word in _words(_without_repeat_signs(line)):
                if word not in _HOLDS and not chord_of(word):
                    place = f" in line {number}" if len(lines) > 1 else ""
                    raise ValueError(f"{word!r}{place} is not a chord such as C, F#m7, Bb7 or G/B")
        written = _REPEATED.sub(lambda run: f"|{run[1]}|" * int(run[2] or 2), "\n".join(lines))
        written = _without_repeat_signs(written)
        cells = re.split(r"[|\n]", written) if "|" in written else _words(written)
        bars: list[tuple[Chord, ...]] = []
        for words in filter(None, map(_words, cells)):
            if len(bars) == MAX_BARS:
                raise ValueError(f"a chord chart may have at most {MAX_BARS:,} bars")
            bars.append(_bar(words, bars[-1] if bars else ()))
        if not any(chord.tones for bar in bars for chord in bar):
            raise ValueError("the chart has no chords")
        return cls(tuple(bars))

    @cached_property
    def _table(self) -> _Table:
        starts = [n + k / len(bar) for n, bar in enumerate(self.bars) for k in range(len(bar))]
        chords = [chord for bar in self.bars for chord in bar]
        tones = np.array([[k in chord.tones for k in range(12)] for chord in chords], np.float32)
        return _Table(np.array(starts), np.array([chord.bass for chord in chords]), tones)

    def _chords_at(self, places: Array) -> Array:
        return self._table.starts.searchsorted((places + 1e-6) % len(self.bars), "right") - 1

    def at(self, places: Array) -> tuple[Array, Array, Array]:
        """The chords at these `places`, which are in bars.

        Returns:
            The pitch classes of their bass notes (places,); weights (places, 12), which are 1 or
            more for the chord's tones and less for the chart's others; and whether there is one.
        """
        table = self._table
        chords = self._chords_at(places)
        tones = table.tones[chords]
        return table.basses[chords], tones + table.tones.mean(0) / 2, tones.any(1)

    def notes(self, times: Array, places: Array) -> Notes:
        """Block chords over their bass notes. `times` has those of `places`, and an end."""
        chords = self._chords_at(places)
        is_new = (np.diff(chords, prepend=-1) != 0) | (np.diff(places // 1, prepend=np.nan) != 0)
        steps = np.flatnonzero(is_new)
        ends = times[np.append(steps[1:], len(places))]
        which, keys = np.nonzero(self._table.tones[chords[steps]])
        basses = self._table.basses[chords[steps]][which]
        pitches = keys + np.where(keys == basses, BASS_OCTAVE, CHORD_OCTAVE)
        return midi.make_notes(times[steps][which], ends[which], pitches, CHORD_VELOCITY)


def _without_repeat_signs(line: str) -> str:
    return re.sub(r"(?i):\|(\s*\(?[x\u00d7]\d{1,2}\)?)?|\|:", "|", line)


def _bar(words: list[str], before: tuple[Chord, ...]) -> tuple[Chord, ...]:
    if words == ["%"] and before:
        return before
    chords: list[Chord] = []
    for word in words:
        # Any word that is no chord holds the one before it.
        chord = chord_of(word) or next(reversed(chords or before), None)
        if not chord:
            raise ValueError(f"the chart starts with {word!r}, which needs a chord before it")
        chords.append(chord)
    return tuple(chords)
