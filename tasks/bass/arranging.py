"""A song in, and the same song with a new bass out."""

import copy
import io
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tasks import midi
from tasks.bass import bassists, lines, parts
from tasks.bass.song import TRACK_NAME, Song
from tasks.bass.style import Style
from tasks.common.models import PathLike
from tasks.common.outputs import Outputs
from tasks.midi import Notes

if TYPE_CHECKING:
    from pretty_midi import PrettyMIDI

MAX_STEPS = 250_000  # sixteenths: over eight hours

Named = Iterable[str | int] | str | int | None


@dataclass(frozen=True)
class Arrangement:
    model: bassists.Model
    song: Song
    roles: parts.Roles
    keep_bass: bool

    @classmethod
    def of(
        cls, model: bassists.Model, file: midi.MidiFile, keep_bass: bool, **named: Named
    ) -> Self:
        """`named` overrides which parts are the `bass`, the `band` or the `drums`."""
        given = {
            role: parts.named(file, [words] if isinstance(words, str | int) else words)
            for role, words in named.items()
            if words is not None
        }
        roles = parts.Roles.find(file, model.target).overridden(**given)
        song = Song.of("", file, roles)
        if not song.steps:
            raise ValueError(
                "it has no band or drums to follow" if file.parts else "it has no notes"
            )
        if song.steps > MAX_STEPS:
            raise ValueError(f"it is longer than {MAX_STEPS:,} sixteenths")
        return cls(model, song, roles, keep_bass)

    def describe(self) -> list[str]:
        file, (bass, band, drums) = self.song.file, self.roles
        unheard = [n for n in range(len(file.parts)) if n not in (*bass, *band, *drums)]
        replaced = [] if self.keep_bass else bass
        groups = {"band": band, "drums": drums, "replaced": replaced}
        groups["kept but not heard"] = sorted(unheard + bass * self.keep_bass)
        told = [f"{role}: {parts.describe(file, some)}" for role, some in groups.items() if some]
        return told + self.remarks("--bass {}")

    def remarks(self, option: str) -> list[str]:
        """A line if the result has two basses, though the user did not ask to keep the old one.

        `option` is how the user would name the parts to replace.
        """
        if self.keep_bass or self.model.target is not None:
            return []
        file = self.song.file
        taken = {*self.roles.bass, *self.roles.drums}
        staying = [n for n in parts.pitched_parts(file) if n not in taken]
        if not (others := lines.other_basses(file, staying, self.roles.bass)):
            return []
        numbers = ",".join(str(n + 1) for n in sorted([*self.roles.bass, *others]))
        return [
            f"two basses: a bass line stays beside the new one, in {parts.describe(file, others)};"
            f" {option.format(numbers)} replaces it"
        ]

    def take(self, style: Style) -> Notes:
        return self.model.bassist.play([self.song], style)[0]

    def content(self, line: Notes) -> bytes:
        return self.song.with_bass(line, self.model.program, self.keep_bass)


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


@cache
def _shipped() -> bassists.Model:
    return bassists.load(bassists.DEFAULT)


def accompany(
    song: "PathLike | PrettyMIDI",
    output: PathLike | None = None,
    *,
    model: PathLike | None = None,
    seed: int = 0,
    temperature: float = 1,
    density: float = 1,
    keep_bass: bool = False,
    bass: Named = None,
    band: Named = None,
    drums: Named = None,
) -> "PrettyMIDI":
    """The song with a new bass as its last instrument. `song` itself is left as it is.

    The options are those of `python -m tasks.bass.play`. With `output`, the result is also written
    there, with the events that a PrettyMIDI cannot hold.
    """
    from pretty_midi import PrettyMIDI

    source = _written(song) if isinstance(song, PrettyMIDI) else Path(song)
    loaded = _shipped() if model is None else bassists.load(model)
    try:
        file = midi.read(source)
        arrangement = Arrangement.of(loaded, file, keep_bass, bass=bass, band=band, drums=drums)
    except (ValueError, OSError) as error:
        raise ValueError(f"cannot play along with {song}: {error}") from error
    for remark in arrangement.remarks("bass=[{}]"):
        warnings.warn(remark, stacklevel=2)
    content = arrangement.content(arrangement.take(Style(seed, temperature, density)))
    if output is not None:
        sources = [source] if isinstance(source, Path) else []
        outputs = Outputs(sources, is_result, force=True, model=Path(model) if model else None)
        outputs.write(Path(output), content, *map(outputs.origin, sources))
    result = as_pretty_midi(content)
    if not isinstance(song, PrettyMIDI):
        return result
    # The user's own instruments, which a trip through a file would round to ticks.
    new = [one for one in result.instruments[-1:] if one.name.endswith(TRACK_NAME)]
    result = copy.deepcopy(song)
    for number in [] if keep_bass else arrangement.roles.bass:
        old = result.instruments[file.parts[number].track - 1]
        keys = file.keys_of(number)
        old.notes = [note for note in old.notes if note.pitch not in keys]  # keyswitches stay
    pairs = zip(result.instruments, song.instruments, strict=True)
    result.instruments = [now for now, before in pairs if now.notes or not before.notes] + new
    return result
