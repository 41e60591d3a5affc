"""A part of a song, and what its name says."""

import re
import unicodedata
from enum import IntEnum
from typing import NamedTuple

DRUM_CHANNEL = 9

_SPARE_CHANNEL = 15
_KIT = re.compile(
    r"drum(s|set|kit|loop)?|z?drummer|kit|perc(s|ussions?|usion|ussao|ussioni)?|schlagzeug"
    r"|batteri[ae]|bateria|toms|cymbals?|shakers?|tambourine|congas?|bongos?|cowbell"
)
_JAPANESE_KIT = ("ドラム", "パーカッション")
_KIT_PIECES = {
    re.compile(r"kicks?|bassdrum|bd"): (36, 35),
    re.compile(r"snares?|claps?"): (38, 37, 39, 40),
    re.compile(r"hihats?|hats?|hh"): (42, 44, 46),
    re.compile(r"crash"): (49, 52, 55, 57),
    re.compile(r"ride"): (51, 53, 59),
    re.compile(r"tom"): (45, 41, 43, 47, 48, 50),
}
_NO_DRUMS = re.compile(
    r"steel|tuned|chromatic|melod\w*|organ|piano|keys|guitar|strings|lead|vocals?|bass(line)?"
    r"|of|boy"  # in the title of a song
)


class PartKind(IntEnum):
    """What a part sounds like. Effects have keys, but no pitches to speak of."""

    PITCHED = 0
    DRUMS = 1
    EFFECTS = 2


class Part(NamedTuple):
    """The notes of one track on one channel with one program. All count from 0."""

    track: int
    channel: int
    program: int
    name: str
    sound: PartKind = PartKind.PITCHED

    @property
    def is_drums(self) -> bool:
        """Whether its keys choose drums, on whichever channel."""
        return self.sound == PartKind.DRUMS

    def in_general_midi(self) -> "Part":
        """On channel 10 if it is drums, and only then."""
        if self.is_drums:
            return self._replace(channel=DRUM_CHANNEL)
        if self.channel == DRUM_CHANNEL:
            return self._replace(channel=_SPARE_CHANNEL)
        return self


def folded(text: str) -> str:
    """For comparing names, whatever their case, their width, or how an accent was typed."""
    return unicodedata.normalize("NFKC", text).casefold()


def words_of(name: str) -> list[str]:
    """In lower case and without accents: "HiHat_02" is "hi" and "hat"."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", plain)]


def _drum_words(name: str) -> list[str]:
    """The words of a name, or none if one of them speaks against drums."""
    words = re.sub(r"\bbass drum", "bassdrum", " ".join(words_of(name))).split()
    return [] if any(map(_NO_DRUMS.fullmatch, words)) else words


def names_a_kit(name: str) -> bool:
    in_japanese = any(word in folded(name) for word in _JAPANESE_KIT)
    return in_japanese or any(map(_KIT.fullmatch, _drum_words(name)))


def keys_of_drum(name: str) -> tuple[int, ...]:
    """The General MIDI keys of the drum that a name like "Kick 2" means, the usual one first."""
    words = _drum_words(name)
    for drum, keys in _KIT_PIECES.items():
        if any(map(drum.fullmatch, words)):
            return keys
    return ()
