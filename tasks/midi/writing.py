"""Writing MIDI files: new ones, and old ones with a part put in or taken out."""

import struct
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

import numpy as np

from tasks.midi import events as kind
from tasks.midi.controls import EVERY_CHANNEL, Control
from tasks.midi.events import Events, track_chunk
from tasks.midi.keys import keys_of
from tasks.midi.notes import Notes, Spans
from tasks.midi.parts import DRUM_CHANNEL, Part
from tasks.midi.reading import MidiFile

_RESOLUTION = 480
_MIXER = 7, 10, 11, 91, 93  # volume, pan, expression, reverb and chorus

Message = tuple[int, int, bytes]  # tick, status, and what follows it


def compose(
    parts: Sequence[Part],
    notes: Notes,
    seconds_a_sixteenth: float = 0.125,
    metre: tuple[int, int] = (4, 4),
    later_tempos: Iterable[tuple[float, float]] = (),
    later_metres: Iterable[tuple[float, tuple[int, int]]] = (),
) -> bytes:
    """A file with a track for each part. A later tempo or metre comes with its sixteenth."""
    setup = [
        _meta(kind.TEMPO, round(seconds * 4e6).to_bytes(3), round(place * _RESOLUTION / 4))
        for place, seconds in [(0, seconds_a_sixteenth), *later_tempos]
    ]
    setup += [] if metre == (4, 4) else [_metre(*metre)]
    setup += [_metre(*later, round(place * _RESOLUTION / 4)) for place, later in later_metres]
    chunks = [
        _track(part, notes[notes["part"] == number], _RESOLUTION, [] if number else setup)
        for number, part in enumerate(parts)
    ]
    return _file(chunks, _RESOLUTION)


def with_part(
    file: MidiFile,
    notes: Notes,
    name: str,
    program: int,
    without: Collection[int] = (),
    within: Spans | None = None,
    mixed_like: Part | None = None,
) -> bytes:
    """`file` with a new last track of `notes`, and none of the notes of the parts `without`.

    Args:
        within: only the notes that start in these spans are taken out.
        mixed_like: a part whose volume, pan and effects the new one gets.
    """
    kept = ~np.isin(file.owners, list(without))
    if within is not None:
        kept |= ~within.hold(_starts_of_events(file))
    events = file.events.select(kept)
    tracks = file.tracks[kept]
    chunks = _kept(file, kept)

    # Even a channel without notes is taken if it has, say, the old part's pitch bends.
    port = int(file.ports[tracks[events.status < kind.SYSEX]].min(initial=127)) % 127
    voiced = (events.status < kind.SYSEX) & (file.ports[tracks] == port)
    weights = np.where(events.status[voiced] < 0xA0, len(voiced), 1)
    load = np.bincount(events.status[voiced] & 0x0F, weights, minlength=16).astype(float)
    # GS and XG messages can make a kit of a channel, transpose it or deafen it.
    addressed = file.controls[file.events.status[file.controls["event"]] == kind.SYSEX]["channel"]
    load[addressed[addressed != EVERY_CHANNEL]] += len(file.tracks) ** 2
    load[DRUM_CHANNEL] = np.inf
    channel = int(load.argmin())
    if load[channel]:
        port = min(set(range(257)) - set(file.ports.tolist())) % 256
    setup = [_meta(kind.PORT, bytes([port]))] if port else []
    # A reset message undoes the program, so that is set again for the first note after it.
    starts = np.rint(notes["start"] * file.resolution / 4).astype(int)
    resets = file.controls["tick"][file.controls["control"] == Control.RESET]
    firsts = starts.searchsorted(np.append(0, resets))
    again = sorted(set(starts[firsts[firsts < len(starts)]].tolist()) - {0})
    setup += [(tick, kind.PROGRAM | channel, bytes([program])) for tick in again]
    for controller, value in _mix(file, mixed_like).items() if mixed_like else ():
        setup += [(t, kind.CONTROLLER | channel, bytes([controller, value])) for t in (0, *again)]
    part = Part(len(chunks), channel, program, name)
    return _file([*chunks, _track(part, notes, file.resolution, setup)], file.resolution)


def _starts_of_events(file: MidiFile) -> np.ndarray:
    """In sixteenths, when the note began that each event starts or ends."""
    data = np.frombuffer(file.content + bytes(8), np.uint8)
    keys, presses = keys_of(data, file.events, file.tracks, file.resolution)
    return np.append(keys.start, 0)[presses] * 4 / file.resolution


def _mix(file: MidiFile, part: Part) -> dict[int, int]:
    """The mixer's controllers on a part's channel, as they are at its middle note."""
    events = file.events
    own = events.tick[file.owners == file.parts.index(part)]
    same_port = file.ports[file.tracks] == file.ports[part.track]
    sent = (events.status == kind.CONTROLLER | part.channel) & same_port
    places = np.flatnonzero(sent & (events.tick <= np.median(own)))
    starts = events.start[places[events.tick[places].argsort(kind="stable")]]
    values = {file.content[start]: min(file.content[start + 1], 127) for start in starts}
    return {number: value for number, value in values.items() if number in _MIXER}


def tidied(file: MidiFile, port: int | None = None) -> bytes:
    """`file` for strict readers: tempos and metres in a first track, and no byte out of range.

    Of the other events it keeps track names, and those on a channel (of `port`, if that is given).
    Drums, and only drums, are on channel 10.
    """
    events = file.events
    data = np.frombuffer(file.content, np.uint8).copy()
    voiced = events.status < kind.SYSEX
    for places in (events.start[voiced], events.end[voiced] - 1):
        data[places] = data[places].clip(0, 127)
    named = (events.status == kind.META) & np.isin(
        data[events.start], [kind.NAME, kind.END_OF_TRACK]
    )
    content = data.tobytes()
    ticks = file.resolution / 4
    conductor = [
        _meta(kind.TEMPO, round(seconds * 4e6).to_bytes(3), round(time * ticks))
        for time, seconds in file.tempos.tolist()
    ] + [
        _metre(round(bar / beat), round(16 / beat), round(time * ticks))
        for time, bar, beat in file.metres.tolist()
    ]
    if port is not None:
        voiced &= file.ports[file.tracks] == port
    general = events._replace(status=_general_midi_statuses(file))
    kept = voiced | named
    chunks = [track_chunk(general.select(own[kept[own]]), content) for own in _tracks(file)]
    return _file([_chunk(conductor), *chunks], file.resolution)


def _general_midi_statuses(file: MidiFile) -> np.ndarray:
    status = file.events.status
    voiced = status < kind.SYSEX
    channel = status & 0x0F
    used = np.bincount(channel[voiced], minlength=16).astype(float)
    used[DRUM_CHANNEL] = np.inf
    pitched = [p.track for p in file.parts if p.channel == DRUM_CHANNEL and not p.is_drums]
    channel[(channel == DRUM_CHANNEL) & np.isin(file.tracks, pitched)] = used.argmin()
    drums = [number for number, part in enumerate(file.parts) if part.is_drums]
    channel[np.isin(file.owners, drums)] = DRUM_CHANNEL
    return np.where(voiced, status & 0xF0 | channel, status)


def _tracks(file: MidiFile) -> list[np.ndarray]:
    """The numbers of each track's events."""
    edges = file.tracks.searchsorted(range(len(file.spans) + 1))
    return [np.arange(first, last) for first, last in pairwise(edges)]


def _kept(file: MidiFile, which: np.ndarray) -> list[bytes]:
    """Each track with those of its events; one that keeps them all is copied."""
    return [
        file.content[start - 8 : end]
        if which[own].all()
        else track_chunk(file.events.select(own[which[own]]), file.content)
        for (start, end), own in zip(file.spans, _tracks(file), strict=True)
    ]


def _meta(which: int, body: bytes, tick: int = 0) -> Message:
    return tick, kind.META, bytes([which, len(body[:127])]) + body[:127]


def _metre(beats: int, value: int, tick: int = 0) -> Message:
    return _meta(kind.METRE, bytes([beats, value.bit_length() - 1, 24, 8]), tick)


def _track(part: Part, notes: Notes, resolution: int, setup: Sequence[Message]) -> bytes:
    starts = np.rint(notes["start"] * resolution / 4).astype(int)
    ends = np.maximum(np.rint(notes["end"] * resolution / 4).astype(int), starts + 1)
    keys = list(map(bytes, np.column_stack([notes["pitch"], notes["velocity"]]).tolist()))
    messages = [_meta(kind.NAME, part.name.encode(errors="replace")), *setup]
    messages.append((0, kind.PROGRAM | part.channel, bytes([part.program])))
    for ticks, status in ((ends, kind.NOTE_OFF), (starts, kind.NOTE_ON)):
        messages += zip(ticks.tolist(), [status | part.channel] * len(keys), keys, strict=True)
    return _chunk(messages)


def _chunk(messages: list[Message]) -> bytes:
    messages = sorted(messages, key=lambda message: message[0])
    messages.append(_meta(kind.END_OF_TRACK, b"", messages[-1][0]))
    times, statuses, bodies = zip(*messages, strict=True)
    edges = np.cumsum([0, *map(len, bodies)])
    events = Events(np.array(times), np.array(statuses), edges[:-1], edges[1:])
    return track_chunk(events, b"".join(bodies))


def _file(chunks: Sequence[bytes], resolution: int) -> bytes:
    return b"MThd" + struct.pack(">IHHH", 6, 1, len(chunks), resolution) + b"".join(chunks)
