"""Audio as recorders, phones and converters leave it."""

import io
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import soundfile

RATE = 48000


def saved(samples, format, subtype=None, rate=RATE, **options):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=format, **options)
    return file.getvalue()


def crashed(path, samples, format, subtype=None, **options):
    """What is on the disk before a recorder closes its file."""
    with soundfile.SoundFile(
        path, "w", RATE, samples[0].size, subtype, format=format, **options
    ) as file:
        file.write(samples)
        return path.read_bytes()


def encoded(samples, format, codec, layout="mono", *, streamed=False, video=False, **options):
    """A streamed file is written to a pipe, so its header never learns its length."""
    file = io.BytesIO()
    target = SimpleNamespace(write=file.write) if streamed else file
    with av.open(target, "w", format, options) as container:
        tracks = []
        if video:
            tracks.append(_pictures(container, len(samples) / RATE + 2))
        if codec:
            tracks.append(_sound(container, samples, codec, layout))
        for track, frames in tracks:
            for frame in [*frames, None]:
                container.mux(track.encode(frame))
    return file.getvalue()


def _pictures(container, seconds):
    track = container.add_stream("mpeg4", 5)
    track.codec_context.width = track.codec_context.height = 16
    black = np.zeros((16, 16, 3), np.uint8)
    return track, [av.VideoFrame.from_ndarray(black) for _ in range(round(5 * seconds))]


def _sound(container, samples, codec, layout):
    track = container.add_stream(codec, RATE, layout=layout)
    track.codec_context.bit_rate = 128_000
    if codec == "libmp3lame":
        track.codec_context.options = {"abr": "1"}  # so that the frames differ in size
    frames = []
    for start in range(0, len(samples), 4800):
        planes = np.tile(samples[start : start + 4800], (track.codec_context.channels, 1))
        frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
        frame.rate = RATE
        frame.pts = start
        frame.time_base = Fraction(1, RATE)
        frames.append(frame)
    return track, frames


def with_size(content, chunk, size):
    """The WAV file with another size in that chunk's header."""
    start = content.index(chunk) + 4
    return content[:start] + size.to_bytes(4, "little") + content[start + 4 :]


def chunk(name, body):
    return name + len(body).to_bytes(4, "little") + body
