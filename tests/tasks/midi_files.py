"""MIDI files made and read with mido, which shares no code with ours."""

import io

import mido
from mido import Message, MetaMessage


def note(tick, length, pitch, channel=0, velocity=90):
    common = {"note": pitch, "channel": channel}
    return [
        (tick, Message("note_on", velocity=velocity, **common)),
        (tick + length, Message("note_off", **common)),
    ]


def program(channel, number, tick=0):
    return [(tick, Message("program_change", channel=channel, program=number))]


def control(tick, number, value, channel=0):
    return [(tick, Message("control_change", channel=channel, control=number, value=value))]


def bend(tick, share, channel=0):
    """By a share of the bend range."""
    return [(tick, Message("pitchwheel", channel=channel, pitch=min(int(share * 8192), 8191)))]


def rpn(number, value, channel=0, tick=0):
    pairs = (101, 0), (100, number), (6, value)
    return [event for pair in pairs for event in control(tick, *pair, channel)]


def sysex(text, tick=0):
    return [(tick, Message("sysex", data=bytes.fromhex(text)))]


def roland(text, tick=0):
    """A GS message to this address, with its checksum."""
    return sysex(f"41 10 42 12 {text} {-sum(bytes.fromhex(text)) % 128:02x}", tick)


def named(name, encoding="utf-8"):
    return [(0, MetaMessage("track_name", name=name.encode(encoding).decode("latin-1")))]


GM, GM2, GS = sysex("7e 7f 09 01"), sysex("7e 7f 09 03"), roland("40 00 7f 00")
XG = sysex("43 10 4c 00 00 7e 00")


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
