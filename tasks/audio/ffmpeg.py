"""Decoding with FFmpeg, through PyAV: lossy audio, the sound of videos, and files of no length."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy import ndarray as Array

from tasks.audio import errors, headers

# Without playlists and the like, which would have FFmpeg open other files and addresses.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,tta,w64,"
    "wav,wv"
)
_CODEC_DELAY = 4096  # samples that a header may count, and a decoder rightly drop
_LAST_PICTURE = 1.0  # seconds that a video's last frame may last without saying so
_LONGEST_GAP = 0.1  # seconds; timestamps are rounded, and phones' clocks jitter
_MIX = {"rematrix_maxval": "1"}  # fewer channels are no louder
_TAGS = b"ID3", b"TAG", b"APETAGEX"  # found between MP3s that were joined


def _open(raw: BinaryIO, format: str | None = None, **options: str) -> InputContainer:
    raw.seek(0)
    return av.open(raw, "r", format, {"format_whitelist": format or _FORMATS, **options})


@contextmanager
def open_decoder(raw: BinaryIO, pcm: headers.Pcm | None) -> Iterator["FfmpegDecoder"]:
    """Reads `raw` as `pcm` describes it, or else as its content says."""
    with ExitStack() as stack:
        try:
            container = _open(raw) if pcm is None else _open_pcm(raw, pcm)
            stack.enter_context(container)
            tracks = container.streams.audio
            if container.format.name == "wav" and tracks and not tracks[0].codec_context:
                # FL Studio's samples are Ogg behind a WAV header, which this demuxer passes over.
                container = stack.enter_context(_open(raw, "ogg"))
        except (av.FFmpegError, OSError) as error:  # a damaged header may ask for a bad seek
            raise errors.unreadable("it is damaged, unfinished or of an unknown format") from error
        yield FfmpegDecoder(container, raw)


def _open_pcm(raw: BinaryIO, pcm: headers.Pcm) -> InputContainer:
    return _open(
        raw,
        pcm.encoding,
        sample_rate=str(pcm.rate),
        ch_layout=f"{pcm.channels}C",
        skip_initial_bytes=str(pcm.start),
    )


def _is_default(track: av.AudioStream) -> bool:
    return av.stream.Disposition.default in track.disposition


def _format_of(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.rate


class FfmpegDecoder:
    """A `Decoder` of the default audio track, which checks that none of it is missing."""

    def __init__(self, container: InputContainer, raw: BinaryIO) -> None:
        if not container.streams.audio:
            raise errors.NoSound("it has no audio track")
        tracks = [track for track in container.streams.audio if track.codec_context]
        if not tracks:
            raise errors.unreadable("its codec is unknown")
        self._container = container
        self._raw = raw
        self._track = next(filter(_is_default, tracks), tracks[0])
        codec = self._track.codec_context
        if not codec.sample_rate or not codec.channels:
            raise errors.unreadable("it has no frame of audio")
        self._layout = codec.layout
        self.rate = codec.sample_rate
        self.channels = codec.channels
        self.eight_bit = codec.name in ("pcm_u8", "pcm_s8")
        self._seconds_decoded = 0.0
        self._timestamp: float | None = None  # where the audio so far ends
        self._others_end = 0.0  # where the other tracks so far end

    def blocks(self, frames: int) -> Iterator[Array]:
        parts: list[Array] = []
        count = 0
        try:
            for frame in self._converted():
                parts.append(frame.to_ndarray().reshape(-1, self.channels))
                count += frame.samples
                if count >= frames:
                    yield np.concatenate(parts)
                    parts.clear()
                    count = 0
        except av.FFmpegError as error:
            raise errors.damaged(f"{error.strerror}, at {self._seconds_decoded:.2f} s") from error
        if parts:
            yield np.concatenate(parts)

    def _converted(self) -> Iterator[av.AudioFrame]:
        """Files that were joined may change their rate or channels on the way."""
        for _, frames in groupby(self._frames(), _format_of):
            resampler = av.AudioResampler("flt", self._layout, self.rate, options=_MIX, threads=1)
            for frame in frames:
                yield from resampler.resample(frame)
            yield from resampler.resample(None)

    def _frames(self) -> Iterator[av.AudioFrame]:
        """Only the ends may be undecodable: a stream is often cut in the middle of a frame."""
        is_torn = False  # whether a packet has failed since the last good one
        for packet in self._container.demux():
            if packet.stream_index != self._track.index:
                end_ticks = (packet.pts or 0) + (packet.duration or 0)
                end = end_ticks * float(packet.time_base or 0)
                self._others_end = max(self._others_end, end)
                continue
            try:
                frames = self._track.decode(packet)
            except av.FFmpegError:
                if not bytes(packet).startswith(_TAGS):
                    is_torn = True
                continue
            for frame in frames:
                if packet.size:  # an empty one only flushes the frames from before
                    if is_torn and self._seconds_decoded:
                        raise errors.damaged(
                            f"the frame at {self._seconds_decoded:.2f} s cannot be decoded"
                        )
                    is_torn = False
                self._count(frame)
                yield frame
        self._check_length(is_torn)

    def _count(self, frame: av.AudioFrame) -> None:
        seconds = frame.samples / frame.rate
        if frame.pts is not None:
            start = frame.pts * float(self._track.time_base)
            gap = 0 if self._timestamp is None else start - self._timestamp
            if gap > _LONGEST_GAP:
                raise errors.damaged(f"{gap:.2f} s are missing at {self._seconds_decoded:.2f} s")
            self._timestamp = start + seconds
        self._seconds_decoded += seconds

    def _check_length(self, is_torn: bool) -> None:
        container = self._container
        kind = container.format.name
        if kind == "ogg":
            headers.check_last_page(self._raw)
        if kind == "asf" and is_torn:  # FFmpeg discards the stated length of a truncated WMA
            raise errors.damaged("its last frame is incomplete")
        if is_torn and not self._seconds_decoded:
            raise errors.unreadable("none of its frames can be decoded")
        reached = max(self._seconds_decoded, self._timestamp or 0)
        slack = (1 if is_torn else _CODEC_DELAY) / self.rate
        if kind == "caf" and self._track.frames:  # its duration is of the bytes that are there
            declared = self._track.frames / self.rate
        elif container.duration_estimation_method == "bitrate":
            return
        elif self._track.duration and kind != "asf":
            declared = self._track.duration * float(self._track.time_base)
        else:  # only the longest track's length is stated
            declared = (container.duration or 0) / av.time_base
            reached = max(reached, self._others_end)
            if len(container.streams) > 1 or kind == "asf":
                slack = _LAST_PICTURE
        if declared - reached > slack:
            raise errors.cut_short(reached, declared)
