"""A song in, and the same song with a new bass out."""

import copy
import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tasks import midi
from tasks.bass import bassists, parts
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
        return [f"{role}: {parts.describe(file, some)}" for role, some in groups.items() if some]

    def take(self, style: Style) -> Notes:
        return self.model.bassist.play([self.song], style)[0]

    def content(self, line: Notes) -> bytes:
        return self.song.with_bass(line, self.model.program, self.keep_bass)


def is_result(content: bytes) -> bool:
    return TRACK_NAME.encode() in content


def as_pretty_midi(content: bytes) -> "PrettyMIDI":
    from pretty_midi import PrettyMIDI

    return PrettyMIDI(io.BytesIO(midi.tidied(midi.read(content))))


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

    source: Path | bytes
    if isinstance(song, PrettyMIDI):
        song.write(written := io.BytesIO())
        source = written.getvalue()
    else:
        source = Path(song)
    loaded = _shipped() if model is None else bassists.load(model)
    try:
        file = midi.read(source)
        arrangement = Arrangement.of(loaded, file, keep_bass, bass=bass, band=band, drums=drums)
    except (ValueError, OSError) as error:
        raise ValueError(f"cannot play along with {song}: {error}") from error
    content = arrangement.content(arrangement.take(Style(seed, temperature, density)))
    if output is not None:
        Outputs([source] if isinstance(source, Path) else [], is_result, force=True).write(
            Path(output), content
        )
    result = as_pretty_midi(content)
    if not isinstance(song, PrettyMIDI):
        return result
    # The user's own instruments, which a trip through a file would round to ticks.
    replaced = {file.parts[number].track - 1 for number in arrangement.roles.bass if not keep_bass}
    new = [one for one in result.instruments[-1:] if one.name.endswith(TRACK_NAME)]
    result = copy.deepcopy(song)
    result.instruments = [
        one for n, one in enumerate(result.instruments) if n not in replaced
    ] + new
    return result
