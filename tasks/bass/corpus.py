"""From the `data` part of a config to training, validation and test songs."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tasks import midi
from tasks.bass import synthetic
from tasks.bass.parts import Roles, Target
from tasks.bass.song import Song
from tasks.bass.thesis.download import download
from tasks.common import console
from tasks.common.networks import Config

LONG_FILE = 16_384  # sixteenths: half an hour or so, which is several songs
MOST_SCORED = 250_000  # sixteenths of validation: 150 songs or so; more would only cost time
_GUARD = 1024  # left out where a file is cut, because a song may have a silence inside it


class Corpus(NamedTuple):
    train: list[Song]
    valid: list[Song]
    test: list[Song]
    synthetic: bool


def load(data: Config) -> Corpus:
    return _load(json.dumps(data))


@lru_cache(maxsize=4)
def _load(text: str) -> Corpus:
    data = json.loads(text)
    train, test, fraction, limit = (
        data[k] for k in ("train", "test", "valid_fraction", "max_steps")
    )
    if not isinstance(fraction, int | float) or not 0 <= fraction < 1:
        raise ValueError(f"data.valid_fraction must be in [0, 1), got {fraction!r}")
    if limit is not None and not (isinstance(limit, int) and limit > 0):
        raise ValueError(f"data.max_steps must be a positive integer, got {limit!r}")
    if data["source"] == "thesis" and None in (train, test):
        fetched = download(data["url"], data["cache"])
        train = train or fetched[0]
        test = test or fetched[1]

    part = tuple(data["part"]) if isinstance(data["part"], list) else data["part"]
    if part is not None and train is None:
        raise ValueError("data.part needs songs of your own: give data.train=PATH")
    tested = [] if test is None else read_songs(Path(str(test)).expanduser(), part)
    if train is None:
        songs = synthetic.songs(range(40))
        tested = tested or synthetic.songs(range(40, 44))
    else:
        songs = read_songs(Path(str(train)).expanduser(), part)
    songs = _unseen(first_steps(songs, limit) if limit else songs, tested)
    share = min(fraction, MOST_SCORED / sum(song.steps for song in songs))
    return Corpus(*_split(songs, share), tested, synthetic=train is None)


@lru_cache(maxsize=4)
def read_songs(path: Path, part: Target) -> list[Song]:
    """The songs that have a bass and something for it to follow. Long files come in pieces."""
    songs = []
    wanted = (
        "bass (a low line on General MIDI programs 32 to 39)" if part is None else f"part {part!r}"
    )
    names: set[str] = set()
    for file in midi.find_files(path):
        place = file.relative_to(path) if path.is_dir() else Path(file.name)
        name = place.with_suffix("").as_posix()
        names.add(name := place.as_posix() if name in names else name)
        try:
            song = Song.of(name, music := midi.read(file), Roles.find(music, part))
            song = replace(song, file=music.outline())
            if not len(song.bass):
                raise ValueError(f"it has no {wanted}")
            if not song.steps:
                raise ValueError("it has no other part to follow")
        except (ValueError, OSError) as error:
            if not path.is_dir():
                raise ValueError(f"cannot use {file}: {error}") from error
            console.warn(f"skipped {file}: {error}")
            continue
        songs += song.pieces() if song.steps > LONG_FILE else [song]
    if not (songs := [song for song in songs if len(song.bass) and song.steps]):
        raise ValueError(f"no song in {path} has both a band and a {wanted}")
    return songs


def first_steps(songs: Sequence[Song], limit: int) -> list[Song]:
    kept = []
    for song in songs:
        if limit > 0:
            kept.append(song if song.steps <= limit else song.between(0, limit, song.name))
        limit -= song.steps
    if not (kept := [song for song in kept if len(song.bass) and song.steps]):
        raise ValueError("data.max_steps ends before the first bass note")
    return kept


def _unseen(songs: Sequence[Song], tested: Sequence[Song]) -> list[Song]:
    """One copy of each song that is not a test song."""
    distinct = {song.fingerprint: song for song in songs}
    overlap = distinct.keys() & {song.fingerprint for song in tested}
    if len(overlap) == len(distinct):
        console.warn("Every training song is a test song too: the test scores prove nothing.")
        return list(distinct.values())
    if overlap:
        console.warn(f"Left {len(overlap)} song(s) out of training: they are test songs too.")
    return [song for key, song in distinct.items() if key not in overlap]


def _split(songs: Sequence[Song], fraction: float) -> tuple[list[Song], list[Song]]:
    """Files in a fixed random order, pieces in theirs, and one cut."""
    files: dict[int, list[Song]] = {}
    for song in songs:
        files.setdefault(id(song.file), []).append(song)
    groups = list(files.values())
    order = [song for n in np.random.default_rng(0).permutation(len(groups)) for song in groups[n]]
    if not fraction or len(order) < 2:
        return order, []
    ends = np.cumsum([song.steps for song in order])[:-1]
    share = ends / (ends[-1] + order[-1].steps)
    last = cut = int(abs(share - (1 - fraction)).argmin()) + 1
    while last > 1 and order[last - 1].file is order[cut].file:
        if ends[cut - 1] - ends[last - 1] >= _GUARD:
            break
        last -= 1
    return order[:last], order[cut:]
