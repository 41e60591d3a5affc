"""From a Standard MIDI File to its parts and notes."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi import events as kind
from tasks.midi.events import Events
from tasks.midi.notes import Notes, make_notes

MAX_BYTES = 2**26
MAX_STEPS = 4_000_000  # sixteenths: 140 hours at 120 beats a minute
DRUM_CHANNEL = 9
SUFFIXES = (".mid", ".midi", ".kar")

_UNCLOSED_LENGTH = 4


class Part(NamedTuple):
    """The notes of one track on one channel with one program. All count from 0."""

    track: int
    channel: int
    program: int
    name: str

    @property
    def is_drums(self) -> bool:
        return self.channel == DRUM_CHANNEL


@dataclass(frozen=True)
class MidiFile:
    parts: list[Part]
    notes: Notes
    metres: Array  # rows of the start and the length of a bar, in sixteenths, and its beat
    tempos: Array  # rows of the start and the seconds a sixteenth
    resolution: int  # ticks a quarter note
    content: bytes
    events: Events
    tracks: Array  # for each event
    ports: Array  # for each track
    spans: list[tuple[int, int]]  # for each track, where its events lie in the content
    owners: Array  # for each event, the part whose note it starts or ends, or -1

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
            body = content[events.start[i] + 1 : events.end[i]]
            body = body[next(n for n, byte in enumerate(body, 1) if byte < 0x80) :]
            if len(body) >= least:
                yield tracks[i], events.tick[i] * 4 / resolution, body

    ports = np.zeros(len(tables), int)
    for track, _, body in meta(kind.PORT, 1):
        ports[track] = body[0]
    names = {track: body for track, _, body in reversed(list(meta(kind.NAME, 1)))}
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

    notes, identities, owners = _notes(data, events, tracks, ports, resolution)
    if notes["start"].max(initial=0) > MAX_STEPS:
        raise ValueError(f"the music is longer than {MAX_STEPS:,} sixteenths")
    return MidiFile(
        parts=[Part(*who, names.get(who[0], b"").decode("latin-1").strip()) for who in identities],
        notes=notes,
        metres=np.array([(time, *metres[time]) for time in sorted(metres)]),
        tempos=np.array(sorted(tempos.items())),
        resolution=resolution,
        content=content,
        events=events,
        tracks=tracks,
        ports=ports,
        spans=spans,
        owners=owners,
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
    at, spans = at + 8 + length, list[tuple[int, int]]()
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


def _notes(
    data: Array, events: Events, tracks: Array, ports: Array, resolution: int
) -> tuple[Notes, list[tuple[int, int, int]], Array]:
    """The notes, each part's track, channel and program, and each event's part."""
    lines = tracks * 16 + (events.status & 0x0F)
    places = np.flatnonzero(events.status & 0xE0 == kind.NOTE_OFF)
    pitch = data[events.start[places]].clip(0, 127)
    order = np.argsort(lines[places] * 128 + pitch, kind="stable")
    places, pitch = places[order], pitch[order]
    key, tick = lines[places] * 128 + pitch, events.tick[places]
    velocity = data[events.start[places] + 1].clip(0, 127)
    struck = (events.status[places] >= kind.NOTE_ON) & (velocity > 0)
    ons = np.flatnonzero(struck)

    # A note lasts until the next event of its key, unless that is a late end of the note before.
    def same_key(offset: int) -> Array:
        return np.pad(key, 2, constant_values=-1)[ons + offset + 2] == key[ons]

    padded = np.pad(tick, (0, 2))
    late = same_key(-1) & struck[ons - 1] & same_key(2) & (padded[ons + 1] == tick[ons])
    start = tick[ons] * 4 / resolution
    end = np.where(same_key(1), padded[ons + 1 + late] * 4 / resolution, start + _UNCLOSED_LENGTH)

    programs = _programs(data, events, lines, ports, places[ons])
    found, part = np.unique(lines[places[ons]] * 128 + programs, return_inverse=True)
    owners, latest = np.full(len(tracks), -1), struck.cumsum() - 1
    if len(ons):
        owners[places] = np.where(key[ons[latest]] == key, part[latest], -1)
    identities = [(code >> 11, code >> 7 & 15, code & 127) for code in found.tolist()]
    return make_notes(start, end, pitch[ons], velocity[ons], part), identities, owners


def _programs(data: Array, events: Events, lines: Array, ports: Array, notes: Array) -> Array:
    """The program of each of the events `notes`, which come grouped by track and channel.

    A track that sets none for a channel has whichever the other tracks set.
    """
    changes = np.flatnonzero(events.status & 0xF0 == kind.PROGRAM)
    changes = changes[np.argsort(events.tick[changes], kind="stable")]
    wires = ports[lines[changes] >> 4] * 16 + lines[changes] % 16
    programs = np.zeros(len(notes), int)
    edges = np.flatnonzero(np.diff(lines[notes], prepend=-1, append=-1))
    for first, last in pairwise(edges):
        line = lines[notes[first]]
        own = changes[lines[changes] == line]
        known = own if len(own) else changes[wires == ports[line >> 4] * 16 + line % 16]
        if len(known):
            latest = events.tick[known].searchsorted(events.tick[notes[first:last]], "right") - 1
            programs[first:last] = data[events.start[known[latest.clip(0)]]].clip(0, 127)
    return programs
