"""Writing MIDI files: new ones, and old ones with a part put in or taken out."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy import ndarray as Array

from tasks.midi import chunks, codes, messages
from tasks.midi.controls import EVERY_CHANNEL, Control
from tasks.midi.events import padded, track_chunk
from tasks.midi.keys import keys_of
from tasks.midi.messages import TimedMessage
from tasks.midi.notes import Notes, Spans
from tasks.midi.parts import DRUM_CHANNEL, Part
from tasks.midi.reading import MidiFile

_RESOLUTION = 480
_MIXER = 7, 10, 11, 91, 93  # volume, pan, expression, reverb and chorus
_PORTS = range(256)


def compose(
    parts: Sequence[Part],
    notes: Notes,
    seconds_a_sixteenth: float = 0.125,
    metre: tuple[int, int] = (4, 4),
    later_tempos: Iterable[tuple[float, float]] = (),
    later_metres: Iterable[tuple[float, tuple[int, int]]] = (),
) -> bytes:
    """A file with a track for each part. A later tempo or metre comes after its sixteenth."""
    ticks = _RESOLUTION / 4  # in a sixteenth
    conductor = [messages.tempo(seconds_a_sixteenth, tick=0)]
    for time, seconds in later_tempos:
        conductor.append(messages.tempo(seconds, round(time * ticks)))
    if metre != (4, 4):
        conductor.append(messages.metre(*metre, tick=0))
    for time, (beats, value) in later_metres:
        conductor.append(messages.metre(beats, value, round(time * ticks)))
    tracks = []
    for number, part in enumerate(parts):
        setup = conductor if number == 0 else []
        tracks.append(messages.part_chunk(part, notes[notes["part"] == number], _RESOLUTION, setup))
    return chunks.joined(tracks, _RESOLUTION)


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
    is_kept = ~np.isin(file.owners, list(without))
    if within is not None:
        is_kept |= ~within.hold(_note_starts_of_events(file))
    tracks = _tracks_with(file, is_kept)
    port, channel = _free_port_and_channel(file, is_kept)

    setup = list[TimedMessage]()
    if port:
        setup.append(messages.meta(codes.PORT, bytes([port])))
    later_ticks = _ticks_after_resets(file, notes)
    setup += [messages.program(channel, program, tick) for tick in later_ticks]
    if mixed_like:
        for number, value in _mix(file, mixed_like).items():
            for tick in [0, *later_ticks]:
                setup.append(messages.controller(channel, number, value, tick))
    part = Part(len(tracks), channel, program, name)
    tracks.append(messages.part_chunk(part, notes, file.resolution, setup))
    return chunks.joined(tracks, file.resolution)


def _free_port_and_channel(file: MidiFile, is_kept: Array) -> tuple[int, int]:
    """The least used channel of the first port; on a new port, unless it is not used at all."""
    on_a_channel = is_kept & (file.events.status < codes.SYSEX)
    statuses = file.events.status[on_a_channel]
    ports = file.ports[file.tracks[on_a_channel]]
    port = int(ports.min(initial=127))
    if port == 127:  # no track names a valid one
        port = 0
    statuses = statuses[ports == port]

    # Even a channel without notes is taken if it has, say, the old part's pitch bends.
    event_count = len(file.tracks)
    weights = np.where(statuses < codes.KEY_PRESSURE, event_count, 1)  # a note outweighs the rest
    use = np.bincount(statuses & codes.CHANNEL_BITS, weights, codes.CHANNELS).astype(float)
    # GS and XG messages can make a kit of a channel, transpose it or deafen it.
    is_exclusive = file.events.status[file.controls["event"]] == codes.SYSEX
    addressed = file.controls["channel"][is_exclusive]
    use[addressed[addressed != EVERY_CHANNEL]] += event_count**2
    use[DRUM_CHANNEL] = np.inf

    channel = int(use.argmin())
    if use[channel]:
        port = min(set(_PORTS) - set(file.ports.tolist()), default=0)
    return port, channel


def _ticks_after_resets(file: MidiFile, notes: Notes) -> list[int]:
    """When the first note starts, and the first after each reset, which undoes its program."""
    starts = messages.ticks_of(notes["start"], file.resolution)
    resets = file.controls["tick"][file.controls["control"] == Control.RESET]
    firsts = starts.searchsorted(np.append(0, resets))
    ticks = starts[firsts[firsts < len(starts)]]
    return sorted(set(ticks.tolist()) - {0})


def _note_starts_of_events(file: MidiFile) -> Array:
    """In sixteenths, when the note began that each event starts or ends."""
    keys, presses = keys_of(padded(file.content), file.events, file.tracks, file.resolution)
    return np.append(keys.start, 0)[presses] * 4 / file.resolution


def _mix(file: MidiFile, part: Part) -> dict[int, int]:
    """The mixer's controllers on a part's channel, as they are at its middle note."""
    events = file.events
    middle = np.median(events.tick[file.owners == file.parts.index(part)])
    on_its_port = file.ports[file.tracks] == file.ports[part.track]
    is_controller = events.status == codes.CONTROLLER | part.channel
    sent = events.select(is_controller & on_its_port & (events.tick <= middle))
    values = {}
    for start in sent.start[sent.tick.argsort(kind="stable")]:
        number, value = file.content[start : start + 2]
        if number in _MIXER:
            values[number] = min(value, 127)
    return values


def tidied(file: MidiFile, port: int | None = None) -> bytes:
    """`file` for strict readers: tempos and metres in a first track, and no byte out of range.

    Of the other events it keeps track names, and those on a channel (of `port`, if that is given).
    Drums, and only drums, are on channel 10.
    """
    events = file.events
    data = np.frombuffer(file.content, np.uint8).copy()
    on_a_channel = events.status < codes.SYSEX
    for places in (events.start[on_a_channel], events.end[on_a_channel] - 1):
        data[places] = data[places].clip(0, 127)
    content = data.tobytes()

    is_kept_meta = events.status == codes.META
    is_kept_meta &= np.isin(data[events.start], [codes.NAME, codes.END_OF_TRACK])
    if port is not None:
        on_a_channel &= file.ports[file.tracks] == port
    is_kept = on_a_channel | is_kept_meta
    events = events._replace(status=_general_midi_statuses(file))
    tracks = [messages.chunk(_conductor(file))]
    for numbers in _event_numbers_by_track(file):
        tracks.append(track_chunk(events.select(numbers[is_kept[numbers]]), content))
    return chunks.joined(tracks, file.resolution)


def _conductor(file: MidiFile) -> list[TimedMessage]:
    """The file's tempos and metres."""
    ticks = file.resolution / 4  # in a sixteenth
    tempos = [
        messages.tempo(seconds, round(time * ticks)) for time, seconds in file.tempos.tolist()
    ]
    metres = [
        messages.metre(round(bar / beat), round(16 / beat), round(time * ticks))
        for time, bar, beat in file.metres.tolist()
    ]
    return tempos + metres


def _general_midi_statuses(file: MidiFile) -> Array:
    """The events' statuses, with drums moved to channel 10 and other parts off it."""
    status = file.events.status
    on_a_channel = status < codes.SYSEX
    channel = status & codes.CHANNEL_BITS
    use = np.bincount(channel[on_a_channel], minlength=codes.CHANNELS).astype(float)
    use[DRUM_CHANNEL] = np.inf
    pitched_tracks = [
        part.track for part in file.parts if part.channel == DRUM_CHANNEL and not part.is_drums
    ]
    channel[(channel == DRUM_CHANNEL) & np.isin(file.tracks, pitched_tracks)] = use.argmin()
    drum_parts = [number for number, part in enumerate(file.parts) if part.is_drums]
    channel[np.isin(file.owners, drum_parts)] = DRUM_CHANNEL
    return np.where(on_a_channel, status & codes.KIND_BITS | channel, status)


def _event_numbers_by_track(file: MidiFile) -> list[Array]:
    edges = file.tracks.searchsorted(range(len(file.spans) + 1))
    return [np.arange(first, last) for first, last in pairwise(edges)]


def _tracks_with(file: MidiFile, is_kept: Array) -> list[bytes]:
    """Each track's chunk, with the kept events. One that keeps them all is copied."""
    tracks = []
    for span, numbers in zip(file.spans, _event_numbers_by_track(file), strict=True):
        kept = numbers[is_kept[numbers]]
        if len(kept) == len(numbers):
            tracks.append(span.chunk_in(file.content))
        else:
            tracks.append(track_chunk(file.events.select(kept), file.content))
    return tracks
