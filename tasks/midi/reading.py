"""From a Standard MIDI File to its parts and notes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.common import text
from tasks.midi import codes
from tasks.midi.chunks import TrackSpan, find_tracks
from tasks.midi.controls import controls_of
from tasks.midi.events import Events, padded, payload, scan
from tasks.midi.keys import keys_of
from tasks.midi.notes import Notes
from tasks.midi.parts import Part
from tasks.midi.playback import NO_PART, playback

MAX_BYTES = 2**26
MAX_STEPS = 4_000_000  # sixteenths: 140 hours at 120 beats a minute
SUFFIXES = (".mid", ".midi", ".kar", ".rmi")


class PlacesInBars(NamedTuple):
    """Where some times lie in their bars. Each is (times,), in sixteenths."""

    position: Array  # from the start of the bar
    bar_length: Array
    beat_length: Array


@dataclass(frozen=True)
class Outline:
    """A file without its notes and events, which take many times the memory of its bytes.

    Times are in sixteenths from the start.

    Attributes:
        parts: in the order in which notes number them.
        metres: (changes, 3): when each starts, the length of its bar, and that of its beat.
        tempos: (changes, 2): when each starts, and the seconds in a sixteenth.
        content: the file's bytes.
    """

    parts: list[Part]
    metres: Array
    tempos: Array
    content: bytes

    def bars_at(self, times: Array) -> PlacesInBars:
        """How far into its bar each of (times,) is, that bar's length, and its beat's."""
        start, bar_length, beat_length = _rows_at(self.metres, times).T
        return PlacesInBars((times - start) % bar_length, bar_length, beat_length)

    def tempo_at(self, times: Array) -> Array:
        """The seconds in a sixteenth, at each of (times,)."""
        _, seconds = _rows_at(self.tempos, times).T
        return seconds

    def seconds_at(self, times: Array) -> Array:
        """(times,), as seconds from the start."""
        starts, seconds_a_sixteenth = self.tempos.T
        edges = np.append(starts, times.max(initial=starts[-1]) + 1)
        durations = np.diff(edges) * seconds_a_sixteenth
        return np.interp(times, edges, np.append(0, durations).cumsum())

    def bar_lines(self, until: float) -> Array:
        """The starts of the bars, up to the first one that is past `until`: (bars,)."""
        starts, lengths, _ = self.metres.T
        ends = np.append(starts[1:], max(until, starts[-1]) + 2 * lengths[-1])
        lines = np.concatenate([np.arange(*run) for run in zip(starts, ends, lengths, strict=True)])
        return lines[: lines.searchsorted(until, "right") + 1]

    def whole(self) -> "MidiFile":
        """The file with its notes and events, which are read again."""
        return read(self.content)


def _rows_at(changes: Array, times: Array) -> Array:
    """The row in force at each time, where rows begin with their start. The first reaches back."""
    latest = changes[:, 0].searchsorted(times, "right") - 1
    return changes[latest.clip(0)]


@dataclass(frozen=True)
class MidiFile(Outline):
    """What `read` makes of a file: its notes as they sound, and its events as they are written.

    Attributes:
        notes: (notes,). Keyswitches belong to NO_PART.
        resolution: the ticks in a quarter note.
        events: all of them, track after track.
        tracks: (events,): the track of each.
        ports: (tracks,): the port of each.
        spans: for each track, where its events lie in the content.
        owners: (events,): the part whose note each starts or ends, or NO_PART.
        controls: the messages that change how a channel sounds, as `controls_of` gives them.
    """

    notes: Notes
    resolution: int
    events: Events
    tracks: Array
    ports: Array
    spans: list[TrackSpan]
    owners: Array
    controls: Array

    def notes_of(self, parts: Sequence[int]) -> Notes:
        """The notes of the parts with these numbers."""
        return self.notes.compress(np.isin(self.notes["part"], parts))

    def keys_of(self, part: int) -> set[int]:
        """The keys that a part's notes are written on, before any bend."""
        return {self.content[start] for start in self.events.start[self.owners == part]}

    def outline(self) -> Outline:
        """The small part of it, to keep when many files are open."""
        return Outline(self.parts, self.metres, self.tempos, self.content)

    def whole(self) -> "MidiFile":
        """Itself."""
        return self


def find_files(path: Path) -> list[Path]:
    """The file itself, or the MIDI files at any depth of a folder."""
    if not path.exists():
        raise ValueError(f"there is no file or folder {path}")
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in SUFFIXES and not file.name.startswith("._") and file.is_file()
    ]
    if not found:
        raise ValueError(f"there are no MIDI files in {path}")
    return found


def read(source: Path | bytes) -> MidiFile:
    """Reads a file, or a file's bytes. Raises ValueError, with the cause, if it cannot."""
    size = source.stat().st_size if isinstance(source, Path) else len(source)
    if size > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES >> 20} MB")
    content = source.read_bytes() if isinstance(source, Path) else source
    resolution, spans = find_tracks(content)
    data = padded(content)
    tables = [scan(data, span.start, span.end) for span in spans]
    events = Events(*np.concatenate(tables, axis=1))
    tracks = np.repeat(np.arange(len(tables)), [table.shape[1] for table in tables])

    def meta_events(meta_type: int) -> Iterator[_MetaEvent]:
        is_wanted = (events.status == codes.META) & (data[events.start] == meta_type)
        for event in np.flatnonzero(is_wanted):
            body = payload(content[events.start[event] + 1 : events.end[event]])
            if body:
                yield _MetaEvent(tracks[event], events.tick[event] * 4 / resolution, body)

    ports = np.zeros(len(spans), int)
    for event in meta_events(codes.PORT):
        ports[event.track] = event.body[0]
    names = dict[int, str]()
    for event in meta_events(codes.NAME):
        names.setdefault(event.track, text.of_name(event.body))

    keys, presses = keys_of(data, events, tracks, resolution)
    if keys.start.max(initial=0) * 4 / resolution > MAX_STEPS:
        raise ValueError(f"the music is longer than {MAX_STEPS:,} sixteenths")
    controls = controls_of(data, events, tracks)
    played = playback(keys, controls, ports, names, resolution)
    return MidiFile(
        parts=played.parts,
        notes=played.notes,
        metres=_metres(meta_events(codes.METRE)),
        tempos=_tempos(meta_events(codes.TEMPO)),
        resolution=resolution,
        content=content,
        events=events,
        tracks=tracks,
        ports=ports,
        spans=spans,
        owners=np.append(played.owners, NO_PART)[presses],  # -1, for no press, is the last
        controls=controls,
    )


class _MetaEvent(NamedTuple):
    track: int
    time: float  # in sixteenths
    body: bytes


def _metres(events: Iterable[_MetaEvent]) -> Array:
    """As `Outline` has them; 4/4 until a file says otherwise."""
    rows = {0.0: (0.0, 16.0, 4.0)}  # by time, so that the last of one time counts
    for event in events:
        if len(event.body) < 2:
            continue
        beats, log_value, *_ = event.body
        if beats and log_value <= 5:  # the shortest beat is a thirty-second note
            beat_length = 16 / 2**log_value
            rows[event.time] = (event.time, beats * beat_length, beat_length)
    return np.array(sorted(rows.values()))


def _tempos(events: Iterable[_MetaEvent]) -> Array:
    """As `Outline` has them; 120 beats a minute until a file says otherwise."""
    seconds = {0.0: 0.125}  # by time, so that the last of one time counts
    for event in events:
        microseconds_a_quarter = int.from_bytes(event.body[:3])
        if len(event.body) >= 3 and microseconds_a_quarter:
            seconds[event.time] = microseconds_a_quarter / 4e6
    return np.array(sorted(seconds.items()))
