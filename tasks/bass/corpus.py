"""From the `data` part of a config to training, validation and test songs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from reservoir_torch import checks
from tasks import midi
from tasks.bass import synthetic
from tasks.bass.parts import Roles, Target
from tasks.bass.song import Song
from tasks.bass.thesis.download import download
from tasks.common import console
from tasks.common.task import Splits

LONG_FILE = 16_384  # sixteenths: half an hour or so, which is several songs
MOST_SCORED = 250_000  # sixteenths of validation: 150 songs or so; more would only cost time
_GUARD = 1024  # left out where a file is cut, because a song may have a silence inside it


@dataclass
class CorpusSettings:
    """conf/bass/data explains them."""

    source: str
    train: str | None
    test: str | None
    part: Any  # a `Target`; a structured config cannot have a list in a union
    valid_fraction: float
    max_steps: int | None
    url: str | None = None
    cache: str | None = None

    def __post_init__(self) -> None:
        checks.choice("data.source", self.source, ("synthetic", "thesis"))
        if self.source == "thesis" and self.url is None:
            raise ValueError("choose the thesis's corpus with data=thesis")
        if not 0 <= self.valid_fraction < 1:
            raise ValueError(f"data.valid_fraction must be in [0, 1), got {self.valid_fraction}")
        if self.max_steps is not None and self.max_steps < 1:
            raise ValueError(f"data.max_steps must be a positive integer, got {self.max_steps}")


@dataclass
class Corpus(Splits[list[Song]]):
    synthetic: bool

    @property
    def train_steps(self) -> int:
        return sum(song.steps for song in self.train)


def load(data: CorpusSettings) -> Corpus:
    train = None if data.train is None else Path(data.train).expanduser()
    test = None if data.test is None else Path(data.test).expanduser()
    if data.source == "thesis" and data.url and None in (train, test):
        his_train, his_test = download(data.url, data.cache)
        train = train or his_train
        test = test or his_test

    part = tuple(data.part) if isinstance(data.part, list) else data.part
    if part is not None and train is None:
        raise ValueError("data.part needs songs of your own: give data.train=PATH")
    tested = [] if test is None else read_songs(test, part)
    if train is None:
        songs = synthetic.songs(range(40))
        tested = tested or synthetic.songs(range(40, 44))
    else:
        songs = read_songs(train, part)
    if data.max_steps:
        songs = first_steps(songs, data.max_steps)
    songs = _unseen(songs, tested)
    fraction = min(data.valid_fraction, MOST_SCORED / sum(song.steps for song in songs))
    learned, held_out = _split(songs, fraction)
    return Corpus(learned, held_out, tested, synthetic=train is None)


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
        if name in names:
            name = place.as_posix()
        names.add(name)
        try:
            music = midi.read(file)
            song = Song.of(name, music, Roles.find(music, part))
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
    songs = _playable(songs)
    if not songs:
        raise ValueError(f"no song in {path} has both a band and a {wanted}")
    return songs


def _playable(songs: Sequence[Song]) -> list[Song]:
    return [song for song in songs if len(song.bass) and song.steps]


def first_steps(songs: Sequence[Song], limit: int) -> list[Song]:
    kept = []
    for song in songs:
        if limit > 0:
            kept.append(song if song.steps <= limit else song.between(0, limit, song.name))
        limit -= song.steps
    kept = _playable(kept)
    if not kept:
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
    before = ends / (ends[-1] + order[-1].steps)
    cut = int(abs(before - (1 - fraction)).argmin()) + 1
    last = cut
    while last > 1 and order[last - 1].file is order[cut].file:
        if ends[cut - 1] - ends[last - 1] >= _GUARD:
            break
        last -= 1
    return order[:last], order[cut:]
