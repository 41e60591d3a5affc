"""MIDI files made and read with mido, which shares no code with ours."""

import io

import mido
from mido import Message


def note(tick, length, pitch, channel=0, velocity=90):
    common = {"note": pitch, "channel": channel}
    return [
        (tick, Message("note_on", velocity=velocity, **common)),
        (tick + length, Message("note_off", **common)),
    ]


def program(channel, number, tick=0):
    return [(tick, Message("program_change", channel=channel, program=number))]


def make_file(*tracks, resolution=4, form=1):
    """From lists of (tick, message). By default a tick is a sixteenth."""
    file = mido.MidiFile(type=form, ticks_per_beat=resolution)
    for events in tracks:
        track, now = file.add_track(), 0
        for tick, message in sorted(events, key=lambda event: event[0]):
            track.append(message.copy(time=tick - now))
            now = tick
    file.save(file=(content := io.BytesIO()))
    return content.getvalue()


def events_of(content):
    """For each track, its (tick, message)."""
    tracks = []
    for track in mido.MidiFile(file=io.BytesIO(content), clip=True).tracks:
        now = 0
        tracks.append([(now := now + message.time, message.copy(time=0)) for message in track])
    return tracks
