import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from audio_files import RATE, chunk, crashed, encoded, saved, with_size
from drum_audio import hit
from scipy.signal import correlate

from tasks import audio
from tasks.drums import hits_in

_TIME = np.arange(RATE) / RATE
_NOISE = np.random.default_rng(0).normal(0, 0.05, RATE)
BURST = ((0.4 * np.sin(2000 * _TIME**1.5) + _NOISE) * np.exp(-8 * _TIME)).astype(np.float32)
SOUND = np.concatenate([0 * BURST[:4800], BURST, 0 * BURST, BURST[::-1] / 2])
WAV = saved(SOUND, "WAV")
ID3 = b"ID3\3\0\0\0\2\0\0" + bytes(2**15)
BARE_MP3 = {"write_xing": "0", "id3v2_version": "0"}


def mp3(layout="mono", **options):
    return encoded(SOUND, "mp3", "libmp3lame", layout, **options)


# These say how long they are.
WITH_LENGTH = {
    "a.wav": lambda: WAV,
    "ten channels.wav": lambda: saved(np.tile(SOUND[:, None], 10), "WAVEX", "PCM_24"),
    "adpcm.wav": lambda: saved(SOUND, "WAV", "IMA_ADPCM"),
    "mp3.wav": lambda: encoded(SOUND, "wav", "libmp3lame"),
    "ogg.wav": lambda: chunk(
        b"RIFF",
        b"WAVE" + chunk(b"fmt ", b"Og" + WAV[22:36]) + chunk(b"data", saved(SOUND, "OGG")),
    ),
    **{f"a.{kind}": lambda kind=kind: saved(SOUND, kind) for kind in ("AIFF", "RF64", "W64", "AU")},
    **{f"a.{kind}": lambda kind=kind: saved(SOUND, kind) for kind in ("CAF", "FLAC", "OGG", "MP3")},
    "a.opus": lambda: saved(SOUND, "OGG", "OPUS"),
    "flac.oga": lambda: encoded(SOUND, "ogg", "flac"),
    "xing.mp3": mp3,
    "a.m4a": lambda: encoded(SOUND, "ipod", "aac"),
    "surround.m4a": lambda: encoded(SOUND, "ipod", "alac", "5.1"),
    "a.webm": lambda: encoded(SOUND, "webm", "libopus", "stereo"),
    "a.wma": lambda: encoded(SOUND, "asf", "wmav2"),
    "video.mp4": lambda: encoded(SOUND, "mp4", "aac", video=True),
    "video.mkv": lambda: encoded(SOUND, "matroska", "flac", "7.1", video=True),
}
WITHOUT_LENGTH = {
    "bare.mp3": lambda: mp3(**BARE_MP3),
    "tagged.mp3": lambda: ID3 + mp3(**BARE_MP3) + b"TAG" + bytes(125),
    "torn.mp3": lambda: mp3(**BARE_MP3)[:-9],
    "padded.mp3": lambda: mp3(**BARE_MP3) + bytes(3000),
    "a.aac": lambda: encoded(SOUND, "adts", "aac"),
    "streamed.flac": lambda: encoded(SOUND, "flac", "flac", streamed=True),
    "streamed.wav": lambda: encoded(SOUND, "wav", "pcm_s16le", streamed=True),
    "streamed.aiff": lambda: encoded(SOUND, "aiff", "pcm_s16be", streamed=True),
    "streamed.webm": lambda: encoded(SOUND, "webm", "libopus", streamed=True),
    "fragments.mp4": lambda: encoded(SOUND, "mp4", "aac", streamed=True, movflags="empty_moov"),
    "video.ts": lambda: encoded(SOUND, "mpegts", "aac", video=True),
    "sox.wav": lambda: with_size(WAV, b"data", 0x7FFFF000),
    "size 0.wav": lambda: with_size(WAV, b"data", 0),
    "size 0, adpcm.wav": lambda: with_size(saved(SOUND, "WAV", "IMA_ADPCM"), b"data", 0),
    "stale size.wav": lambda: with_size(with_size(WAV, b"data", 96000), b"RIFF", 96036),
    "frames for bytes.wav": lambda: with_size(WAV, b"data", len(SOUND)),
}
FILES = WITH_LENGTH | WITHOUT_LENGTH


@pytest.fixture
def read(tmp_path):
    def run(content, name="sound"):
        (path := tmp_path / name).write_bytes(content)
        samples, rate = audio.read(path)
        assert rate == RATE
        return samples

    return run


def assert_whole(samples):
    """To within a codec's delay."""
    assert abs(len(samples) - len(SOUND)) < 4096
    assert correlate(samples, SOUND).max() > 0.9 * np.linalg.norm(samples) * np.linalg.norm(SOUND)


@pytest.mark.parametrize("name", FILES)
def test_all_of_a_file_is_read_and_it_is_found_under_any_name(read, tmp_path, name):
    content = FILES[name]()
    assert_whole(read(content, name))
    assert_whole(read(content, "no extension"))
    assert len(audio.find_files(tmp_path)) == 2


@pytest.mark.parametrize("name", WITH_LENGTH)
def test_a_truncated_file_is_refused(read, name):
    content = WITH_LENGTH[name]()
    with pytest.raises(ValueError, match=r"cut short|unfinished"):
        read(content[: len(content) * 4 // 5], name)


@pytest.mark.parametrize("name", ["a.FLAC", "a.OGG", "a.opus", "bare.mp3", "a.m4a", "a.webm"])
def test_a_file_with_a_hole_is_refused(read, name):
    content = bytearray(FILES[name]())
    content[len(content) // 2 : len(content) // 2 + 1500] = bytes(1500)
    with pytest.raises(ValueError, match=r"damaged|cut short"):
        read(content, name)


@pytest.mark.parametrize(
    ("format", "subtype", "endian"),
    [
        ("WAV", "FLOAT", "FILE"),
        ("AIFF", "PCM_24", "FILE"),
        ("AIFF", "PCM_16", "LITTLE"),
        ("AIFF", "PCM_S8", "FILE"),
        ("RF64", "PCM_32", "FILE"),
        ("W64", "PCM_16", "FILE"),
        ("CAF", "PCM_16", "FILE"),
        ("CAF", "DOUBLE", "LITTLE"),
        ("AU", "ULAW", "FILE"),
    ],
)
def test_a_crashed_recording_equals_the_finished_one(read, tmp_path, format, subtype, endian):
    channels = np.outer(SOUND, [1, 0.5, 0.2])
    content = crashed(tmp_path / "closed", channels, format, subtype, endian=endian)
    np.testing.assert_allclose(read(content), audio.read(tmp_path / "closed")[0], atol=1e-6)


@pytest.mark.parametrize(
    "content",
    [
        WAV + chunk(b"LIST", b"INFO" + chunk(b"ICMT", b"words " * 999)),
        WAV + ID3,
        WAV + b"\xff" * 100,
        with_size(WAV + b"\xff" * 5000, b"RIFF", len(WAV) + 4992),
        with_size(WAV, b"RIFF", len(WAV) + 5000),
        with_size(WAV, b"data", len(WAV)),
    ],
    ids=["chunk", "tag", "padding", "junk", "stripped chunk", "header counted"],
)
def test_what_follows_the_audio_is_not_heard(read, content):
    assert np.array_equal(read(content), read(WAV))


def test_an_empty_recording_with_metadata_is_empty(read):
    assert not len(read(saved(SOUND[:0], "WAV") + chunk(b"LIST", b"INFO")))


@pytest.mark.parametrize(
    "parts",
    [
        lambda: (saved(SOUND, "OGG"), saved(SOUND, "OGG")),
        lambda: (mp3(), mp3()),
        lambda: (mp3(**BARE_MP3), saved(np.outer(SOUND[::2], [1, 1]), "MP3", rate=RATE // 2)),
    ],
)
def test_joined_files_are_read_to_the_end(read, parts):
    samples = read(b"".join(parts()))
    assert len(samples) == pytest.approx(2 * len(SOUND), rel=0.04)
    assert np.linalg.norm(samples[len(SOUND) :]) == pytest.approx(np.linalg.norm(SOUND), rel=0.2)


def test_strays_are_passed_over_and_damaged_files_are_not(tmp_path, capfd):
    video = FILES["video.mp4"]()
    damaged = {"crashed.mov": video[:2000], "cut": WAV[:5000]}
    strays = {
        "silent.mp4": encoded(SOUND, "mp4", None, video=True),
        "photo.heic": b"\0\0\0\x18ftypheic" + bytes(99),
        "hits.txt": ("0.5\tkick\n" * 999).encode("utf-16"),
        "list.m3u": b"#EXTM3U\ncut\n",
    }
    for name, content in (damaged | strays).items():
        (tmp_path / name).write_bytes(content)
    assert [path.name for path in audio.find_files(tmp_path)] == [*damaged]
    assert not capfd.readouterr().err
    with pytest.raises(ValueError, match="no audio track"):
        audio.read(tmp_path / "silent.mp4")


def test_a_playlist_is_not_followed(read, tmp_path):
    (tmp_path / "a.wav").write_bytes(WAV)
    with pytest.raises(ValueError, match="unknown format"):
        read(b"ffconcat version 1.0\nfile a.wav\n", "list.ffconcat")


def test_a_long_file_is_never_in_memory_whole(tmp_path):
    content = with_size(WAV, b"data", 0) + bytes(2**25)
    (path := tmp_path / "long.wav").write_bytes(content)
    tracemalloc.start()
    with audio.Reader.open(path) as reader:
        frames = sum(map(len, reader.blocks()))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert frames == len(SOUND) + 2**24 and peak < 2**24


def test_plain_files_need_no_ffmpeg(tmp_path):
    for name in ("a.wav", "a.FLAC"):
        (tmp_path / name).write_bytes(FILES[name]())
    (tmp_path / "a.txt").write_text("0.5 kick")
    script = (
        "import pathlib, sys; from tasks import audio;"
        "print(len([*map(audio.read, audio.find_files(pathlib.Path(sys.argv[1])))]));"
        "print('av' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert output.split() == ["2", "False"]


def test_a_file_of_unknown_length_is_transcribed_to_its_end(tmp_path):
    kicks = np.tile(np.pad(hit("kick"), (RATE // 4, RATE))[:RATE], 4).astype(np.float32)
    (path := tmp_path / "take.mp3").write_bytes(encoded(kicks, "mp3", "libmp3lame", **BARE_MP3))
    steps = []
    times = [one.time for one in hits_in(path, progress=steps.append) if one.label == "kick"]
    assert times == pytest.approx([0.25, 1.25, 2.25, 3.25], abs=0.04)
    assert min(steps) >= 0 and sum(steps) == pytest.approx(1)
