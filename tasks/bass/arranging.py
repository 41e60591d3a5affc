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


@dataclass(frozen=True)
class Arrangement:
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
        keep_bass |= steering.carry_on and not steering.bars
        return cls(model, file, song, roles, keep_bass, Takes(model.bassist, song, steering))

    def describe(self) -> list[str]:
        file = self.file
        (bass, band, drums) = self.roles
        unheard = [n for n in range(len(file.parts)) if n not in (*bass, *band, *drums)]
        replaced = [] if self.keep_bass else bass
        groups = {"band": band, "drums": drums}
        if self.takes.spans is None:
            groups["replaced"] = replaced
            groups["kept but not heard"] = sorted(unheard + bass * self.keep_bass)
        else:
            groups["kept" if self.keep_bass else "replaced in those bars"] = bass
            groups["kept but not heard"] = unheard
        told = [f"{role}: {parts.describe(file, some)}" for role, some in groups.items() if some]
        return told + self.takes.remarks() + self.remarks("--bass {}")

    def remarks(self, option: str) -> list[str]:
        """A line if the result has two basses, though the user did not ask to keep the old one.

        `option` is how the user would name the parts to replace.
        """
        if self.keep_bass or self.model.target is not None:
            return []
        file = self.file
        taken = {*self.roles.bass, *self.roles.drums}
        staying = [n for n in parts.pitched_parts(file) if n not in taken]
        if not (others := lines.other_basses(file, staying, self.roles.bass)):
            return []
        numbers = ",".join(str(n + 1) for n in sorted([*self.roles.bass, *others]))
        return [
            f"two basses: a bass line stays beside the new one, in {parts.describe(file, others)};"
            f" {option.format(numbers)} replaces it"
        ]

    def take(self, style: Style) -> BassTake:
        return self.takes.take(style)

    def content(self, take: BassTake) -> bytes:
        return self.song.with_bass(take.line, self.model.program, self.keep_bass, self.takes.spans)


def is_result(content: bytes) -> bool:
    return TRACK_NAME.encode() in content


def as_pretty_midi(content: bytes) -> "PrettyMIDI":
    from pretty_midi import PrettyMIDI

    return PrettyMIDI(io.BytesIO(midi.tidied(midi.read(content))))


def _written(song: "PrettyMIDI") -> bytes:
    named = copy.copy(song)
    named.instruments = [copy.copy(one) for one in song.instruments]
    for one in named.instruments:
        if max(one.name, default="") > "\xff":  # pretty_midi writes nothing but Latin-1
            one.name = one.name.encode().decode("latin-1")
    named.write(written := io.BytesIO())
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
    if has_song and (tempo is not None or metre is not None):
        raise ValueError("a song has its own tempo and metre; they are for chords without a song")
    if not has_song and chart is None:
        raise ValueError("give a song, or its chords")
    return b"" if has_song or chart is None else sketch(chart, tempo, metre)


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
    content = arrangement.content(take := arrangement.take(asked))
    if output is not None:
        sources = [source] if isinstance(source, Path) else []
        others = [Path(one) for one in (like, chords) if isinstance(one, str | os.PathLike)]
        inputs = [*sources, *filter(os.path.isfile, others)]
        outputs = Outputs(inputs, is_result, force=True, model=Path(model) if model else None)
        outputs.write(Path(output), content, *map(outputs.origin, sources))
    result = as_pretty_midi(content)
    if not isinstance(song, PrettyMIDI):
        return result
    # The user's own instruments, which a trip through a file would round to ticks.
    new = [one for one in result.instruments[-1:] if one.name.endswith(TRACK_NAME)]
    new = new if len(take.line) else []
    result = copy.deepcopy(song)
    for number in [] if arrangement.keep_bass else arrangement.roles.bass:
        old = result.instruments[file.parts[number].track - 1]
        keys = file.keys_of(number)
        goes = np.array([note.pitch in keys for note in old.notes])  # keyswitches stay
        if spans := arrangement.takes.spans:
            ticks = np.array([song.time_to_tick(note.start) for note in old.notes])
            goes &= spans.hold(4 * ticks / song.resolution)
        old.notes = [*compress(old.notes, ~goes)]
    pairs = zip(result.instruments, song.instruments, strict=True)
    result.instruments = [now for now, before in pairs if now.notes or not before.notes] + new
    return result
