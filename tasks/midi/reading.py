"""From a Standard MIDI File to its parts and notes."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy import ndarray as Array

from tasks.common import text
from tasks.midi import events as kind
from tasks.midi.controls import controls_of
from tasks.midi.events import Events
from tasks.midi.keys import keys_of
from tasks.midi.notes import Notes
from tasks.midi.parts import Part
from tasks.midi.playback import NO_PART, playback

MAX_BYTES = 2**26
MAX_STEPS = 4_000_000  # sixteenths: 140 hours at 120 beats a minute
SUFFIXES = (".mid", ".midi", ".kar", ".rmi")


@dataclass(frozen=True)
class Outline:
    """A file without its notes and events, which take many times the memory of its bytes."""

    parts: list[Part]
    metres: Array  # rows of the start and the length of a bar, in sixteenths, and its beat
    tempos: Array  # rows of the start and the seconds a sixteenth
    content: bytes

    def bars_at(self, times: Array) -> tuple[Array, Array, Array]:
        """How far into its bar each time is, that bar's length, and its beat's."""
        latest = self.metres[:, 0].searchsorted(times, "right").clip(1) - 1
        start, length, beat = self.metres[latest].T
        return (times - start) % length, length, beat

    def tempo_at(self, times: Array) -> Array:
        """Seconds a sixteenth."""
        return self.tempos[self.tempos[:, 0].searchsorted(times, "right").clip(1) - 1, 1]

    def seconds_at(self, times: Array) -> Array:
        starts = np.append(self.tempos[:, 0], times.max(initial=self.tempos[-1, 0]) + 1)
        return np.interp(times, starts, np.append(0, np.diff(starts) * self.tempos[:, 1]).cumsum())

    def bar_lines(self, until: float) -> Array:
        """The starts of the bars, up to the first one that is past `until`."""
        starts, lengths, _ = self.metres.T
        ends = np.append(starts[1:], max(until, starts[-1]) + 2 * lengths[-1])
        lines = np.concatenate([np.arange(*run) for run in zip(starts, ends, lengths, strict=True)])
        return lines[: lines.searchsorted(until, "right") + 1]

    def whole(self) -> "MidiFile":
        return read(self.content)


@dataclass(frozen=True)
class MidiFile(Outline):
    notes: Notes  # as they sound; keyswitches belong to NO_PART
    resolution: int  # ticks a quarter note
    events: Events
    tracks: Array  # for each event
    ports: Array  # for each track
    spans: list[tuple[int, int]]  # for each track, where its events lie in the content
    owners: Array  # for each event, the part whose note it starts or ends, or NO_PART
    controls: Array  # the messages that change how a channel sounds

    def notes_of(self, parts: Sequence[int]) -> Notes:
        return self.notes.compress(np.isin(self.notes["part"], parts))

    def keys_of(self, part: int) -> set[int]:
        """The keys that a part's notes are written on, before any bend."""
        return {self.content[start] for start in self.events.start[self.owners == part]}

    def outline(self) -> Outline:
        return Outline(self.parts, self.metres, self.tempos, self.content)

    def whole(self) -> "MidiFile":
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
    if (source.stat().st_size if isinstance(source, Path) else len(source)) > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES >> 20} MB")
    content = source.read_bytes() if isinstance(source, Path) else source
    resolution, spans = _layout(content)
    data = np.frombuffer(content + bytes(8), np.uint8)  # so that any event has bytes to peek at
    tables = [kind.scan(data, *span) for span in spans]
    events = Events(*np.concatenate(tables, axis=1))
    tracks = np.repeat(np.arange(len(tables)), [table.shape[1] for table in tables])

    def meta(which: int, least: int) -> Iterator[tuple[int, float, bytes]]:
        for i in np.flatnonzero((events.status == kind.META) & (data[events.start] == which)):
            body = kind.payload(content[events.start[i] + 1 : events.end[i]])
            if len(body) >= least:
                yield tracks[i], events.tick[i] * 4 / resolution, body

    ports = np.zeros(len(tables), int)
    for track, _, body in meta(kind.PORT, 1):
        ports[track] = body[0]
    names = {track: text.of_name(body) for track, _, body in reversed(list(meta(kind.NAME, 1)))}
    metres = {0.0: (16.0, 4.0)} | {
        time: (body[0] * 16 / 2 ** body[1], 16 / 2 ** body[1])
        for _, time, body in meta(kind.METRE, 2)
        if body[0] and body[1] <= 5
    }
    tempos = {0.0: 0.125} | {
        time: int.from_bytes(body[:3]) / 4e6
        for _, time, body in meta(kind.TEMPO, 3)
        if any(body[:3])
    }

    keys, presses = keys_of(data, events, tracks, resolution)
    if keys.start.max(initial=0) * 4 / resolution > MAX_STEPS:
        raise ValueError(f"the music is longer than {MAX_STEPS:,} sixteenths")
    controls = controls_of(data, events, tracks)
    played = playback(keys, controls, ports, names, resolution)
    return MidiFile(
        parts=played.parts,
        notes=played.notes,
        metres=np.array([(time, *metres[time]) for time in sorted(metres)]),
        tempos=np.array(sorted(tempos.items())),
        resolution=resolution,
        content=content,
        events=events,
        tracks=tracks,
        ports=ports,
        spans=spans,
        owners=np.append(played.owners, NO_PART)[presses],
        controls=controls,
    )


def _layout(content: bytes) -> tuple[int, list[tuple[int, int]]]:
    """The resolution, and where each track's events begin and end."""
    at = content.find(b"MThd", 0, 256)  # RIFF and MacBinary files wrap it
    if at < 0 or len(content) < at + 14:
        raise ValueError("it is not a MIDI file" if content else "the file is empty")
    length, form, count, resolution = struct.unpack_from(">IHHh", content, at + 4)
    if resolution <= 0:
        raise ValueError("its times are in SMPTE frames, which tell nothing of beats")
    if form == 2 and count > 1:
        raise ValueError("it is of type 2: separate patterns, not one song")
    at = at + 8 + length
    spans = list[tuple[int, int]]()
    while len(spans) < count:
        start = at + 8
        at = start + int.from_bytes(content[at + 4 : start])
        if at > len(content):
            raise ValueError(f"it is truncated in track {len(spans) + 1} of {count}")
        if content[start - 8 : start - 4] == b"MTrk":
            spans.append((start, at))
        elif not content[start - 8 : start - 4].isalnum():
            raise ValueError(f"it is damaged before track {len(spans) + 1} of {count}")
    if not spans:
        raise ValueError("it has no tracks")
    return resolution, spans
