"""A song in, and the same song with a new bass out."""

import copy
import io
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from tasks import midi
from tasks.bass import bassists, lines, parts
from tasks.bass.chart import Chart
from tasks.bass.song import TRACK_NAME, Song
from tasks.bass.steering import BarNumbers, Steering, bar_ranges, example, sketch
from tasks.bass.style import Style
from tasks.bass.takes import BassTake, Takes, check
from tasks.common.models import PathLike
from tasks.common.outputs import Outputs

if TYPE_CHECKING:
    from pretty_midi import PrettyMIDI

MAX_STEPS = 250_000  # sixteenths: over eight hours
UNSTEERED = Steering()

Named = Iterable[str | int] | str | int | None

# Parts of a file, by number or by text in their track's name.


@dataclass(frozen=True)
class Arrangement:
    """One file, with its parts' roles settled, ready for takes."""

    model: bassists.SavedBassist
    file: midi.MidiFile
    song: Song
    roles: parts.Roles
    keep_bass: bool
    takes: Takes

    @classmethod
    def of(
        cls,
        model: bassists.SavedBassist,
        file: midi.MidiFile,
        keep_bass: bool,
        steering: Steering = UNSTEERED,
        **named: Named,
    ) -> Self:
        """`named` overrides which parts are the `bass`, the `band` or the `drums`."""
        given = {
            role: parts.named(file, [words] if isinstance(words, str | int) else words)
            for role, words in named.items()
            if words is not None
        }
        roles = parts.Roles.find(file, model.target).overridden(**given)
        if steering.carry_on and not (roles.bass or steering.bars or "bass" in given):
            # Nothing is deleted, so a doubtful bass is better than none.
            roles = roles.overridden(bass=parts.on_bass_programs(file))
        song = Song.of("", file, roles)
        if not song.steps:
            raise ValueError(
                "it has no band or drums to follow" if file.parts else "it has no notes"
            )
        if song.steps > MAX_STEPS:
            raise ValueError(f"it is longer than {MAX_STEPS:,} sixteenths")
        if steering.carry_on and not steering.bars:
            keep_bass = True
        return cls(model, file, song, roles, keep_bass, Takes(model.bassist, song, steering))

    def describe(self) -> list[str]:
        """Lines that tell a user what becomes of each part."""
        file = self.file
        bass, band, drums = self.roles
        ignored = [n for n in range(len(file.parts)) if n not in (*bass, *band, *drums)]
        groups = {"band": band, "drums": drums}
        if self.takes.spans is not None:
            groups["kept" if self.keep_bass else "replaced in those bars"] = bass
        elif self.keep_bass:
            ignored = sorted(ignored + bass)
        else:
            groups["replaced"] = bass
        groups["kept but not heard"] = ignored
        listed = [
            f"{role}: {parts.describe(file, numbers)}"
            for role, numbers in groups.items()
            if numbers
        ]
        return listed + self.takes.remarks() + self.remarks("--bass {}")

    def remarks(self, option: str) -> list[str]:
        """A line if the result has two basses, though the user did not ask to keep the old one.

        `option` is how the user would name the parts to replace.
        """
        if self.keep_bass or self.model.target is not None:
            return []
        file = self.file
        taken = {*self.roles.bass, *self.roles.drums}
        staying = [n for n in parts.pitched_parts(file) if n not in taken]
        others = lines.other_basses(file, staying, self.roles.bass)
        if not others:
            return []
        numbers = ",".join(str(n + 1) for n in sorted([*self.roles.bass, *others]))
        return [
            f"two basses: a bass line stays beside the new one, in {parts.describe(file, others)};"
            f" {option.format(numbers)} replaces it"
        ]

    def take(self, style: Style) -> BassTake:
        return self.takes.take(style)

    def content(self, take: BassTake) -> bytes:
        """The MIDI file with this take for its bass."""
        return self.song.with_bass(take.line, self.model.program, self.keep_bass, self.takes.spans)


def is_result(content: bytes) -> bool:
    return TRACK_NAME.encode() in content


def as_pretty_midi(content: bytes) -> "PrettyMIDI":
    from pretty_midi import PrettyMIDI

    return PrettyMIDI(io.BytesIO(midi.tidied(midi.read(content))))


def _written(song: "PrettyMIDI") -> bytes:
    named = copy.copy(song)
    named.instruments = [copy.copy(instrument) for instrument in song.instruments]
    for instrument in named.instruments:
        if max(instrument.name, default="") > "\xff":  # pretty_midi writes nothing but Latin-1
            instrument.name = instrument.name.encode().decode("latin-1")
    written = io.BytesIO()
    named.write(written)
    return written.getvalue()


def _source(song: "PathLike | PrettyMIDI") -> Path | bytes:
    return Path(song) if isinstance(song, str | os.PathLike) else _written(song)


def steered(
    chords: PathLike | None,
    bars: BarNumbers | None,
    carry_on: bool,
    like: "PathLike | PrettyMIDI | None",
) -> Steering:
    return Steering(
        chart=None if chords is None else Chart.read(chords),
        bars=() if bars is None else bar_ranges(bars),
        carry_on=carry_on,
        like=None if like is None else example(_source(like)),
    )


def chart_song(
    has_song: bool, chart: Chart | None, tempo: float | None, metre: str | tuple[int, int] | None
) -> bytes:
    """What stands in for a song, if there is none."""
    if has_song:
        if tempo is not None or metre is not None:
            raise ValueError(
                "a song has its own tempo and metre; they are for chords without a song"
            )
        return b""
    if chart is None:
        raise ValueError("give a song, or its chords")
    return sketch(chart, tempo, metre)


@cache
def _shipped() -> bassists.SavedBassist:
    return bassists.load(bassists.DEFAULT)


def accompany(
    song: "PathLike | PrettyMIDI | None" = None,
    output: PathLike | None = None,
    *,
    model: PathLike | None = None,
    seed: int = 0,
    temperature: float = 1,
    density: float = 1,
    style: str | None = None,
    like: "PathLike | PrettyMIDI | None" = None,
    continue_bass: bool = False,
    bars: BarNumbers | None = None,
    chords: PathLike | None = None,
    tempo: float | None = None,
    metre: str | tuple[int, int] | None = None,
    keep_bass: bool = False,
    bass: Named = None,
    band: Named = None,
    drums: Named = None,
) -> "PrettyMIDI":
    """The song with a new bass as its last instrument. `song` itself is left as it is.

    The options are those of `python -m tasks.bass.play`; `continue_bass` is its `--continue`. With
    `output`, the result is also written there, with the events that a PrettyMIDI cannot hold.

    Args:
        song: a MIDI file or a PrettyMIDI; none, to play `chords` alone.
        model: a file that you trained; the shipped one by default.
        seed: another seed gives another take.
        temperature: 0 is the safest line; above 1 is freer.
        density: 0.5 keeps the stronger half of the notes; above 1 adds some.
        style: a name such as "walking"; by default, one that suits the band.
        like: a song in the style of whose bass to play.
        continue_bass: keep the song's bass, and carry its riff on to the end.
        bars: the only ones to rewrite, from 1, such as "17-24".
        chords: a chart such as "C G/B Am7 F", or its file.
        tempo, metre: for `chords` without a song; 120 and 4/4 by default.
        keep_bass: leave the old bass in, beside the new one.
        bass, band, drums: the parts with each role, by number from 1 or by text in their names.
    """
    from pretty_midi import PrettyMIDI

    asked = Style(seed, temperature, density, style)
    steering = steered(chords, bars, continue_bass, like)
    stand_in = chart_song(song is not None, steering.chart, tempo, metre)
    source = stand_in if song is None else _source(song)
    loaded = _shipped() if model is None else bassists.load(model)
    check(loaded.bassist, steering, asked)
    try:
        file = midi.read(source)
        arrangement = Arrangement.of(
            loaded, file, keep_bass, steering, bass=bass, band=band, drums=drums
        )
    except (ValueError, OSError) as error:
        raise ValueError(f"cannot play along with {song}: {error}") from error
    for remark in arrangement.remarks("bass=[{}]"):
        warnings.warn(remark, stacklevel=2)
    take = arrangement.take(asked)
    content = arrangement.content(take)
    if output is not None:
        sources = [source] if isinstance(source, Path) else []
        others = [Path(path) for path in (like, chords) if isinstance(path, str | os.PathLike)]
        inputs = [*sources, *filter(os.path.isfile, others)]
        outputs = Outputs(inputs, is_result, force=True, model=Path(model) if model else None)
        outputs.write(Path(output), content, *map(outputs.origin, sources))
    written = as_pretty_midi(content)
    if not isinstance(song, PrettyMIDI):
        return written
    # The user's own instruments, which a trip through a file would round to ticks.
    result = _without_old_bass(song, arrangement)
    if len(take.line):
        result.instruments += [
            last for last in written.instruments[-1:] if last.name.endswith(TRACK_NAME)
        ]
    return result


def _without_old_bass(song: "PrettyMIDI", arrangement: Arrangement) -> "PrettyMIDI":
    """A copy without the notes that are replaced, or any instrument that had no others."""
    result = copy.deepcopy(song)
    if arrangement.keep_bass:
        return result
    file = arrangement.file
    spans = arrangement.takes.spans
    for number in arrangement.roles.bass:
        old = result.instruments[file.parts[number].track - 1]
        keys = file.keys_of(number)
        is_replaced = np.array([note.pitch in keys for note in old.notes])  # keyswitches stay
        if spans:
            ticks = np.array([song.time_to_tick(note.start) for note in old.notes])
            is_replaced &= spans.hold(4 * ticks / song.resolution)
        old.notes = list(compress(old.notes, ~is_replaced))
    pairs = zip(result.instruments, song.instruments, strict=True)
    result.instruments = [now for now, before in pairs if now.notes or not before.notes]
    return result
