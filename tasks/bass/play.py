"""Writes a new bass line for a MIDI song, or for every song in a folder."""

import argparse
from pathlib import Path
from typing import NamedTuple

from tasks import midi
from tasks.bass import bassists
from tasks.bass.arranging import Arrangement, is_result
from tasks.bass.style import Style
from tasks.common import console
from tasks.common.outputs import FORCE_HELP, Outputs, distinct_stems


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tasks.bass.play",
        description=__doc__,
        epilog="PARTS are numbers as printed, or text in track names, with commas between: 2,piano",
    )
    add = parser.add_argument
    add("song", type=Path, help="a MIDI file or a folder")
    add("-o", "--output", type=Path, required=True, help="a folder, or for one song a .mid file")
    add("--model", type=Path, default=bassists.DEFAULT, help="from python -m tasks.bass")
    add("--seed", type=int, default=0, help="another seed gives another take")
    add("--takes", type=int, default=1, help="how many versions; the later ones are freer")
    add("--temperature", type=float, default=1, help="0 is the safest line; above 1 is freer")
    add("--density", type=float, default=1, help="below 1 fewer notes, above 1 more")
    add("--keep-bass", action="store_true", help="leave the old bass in, beside the new one")
    for role, meaning in (
        ("bass", "to replace"),
        ("band", "to follow"),
        ("drums", "that are drums"),
    ):
        split = lambda text: [word.strip() for word in text.split(",") if word.strip()]  # noqa: E731
        add(f"--{role}", type=split, metavar="PARTS", help=f"the parts {meaning}")
    add("--wav", action="store_true", help="also write a preview to listen to")
    add("--soundfont", type=Path, help="a .sf2 file for the preview; implies --wav")
    add("--force", action="store_true", help=FORCE_HELP)
    return parser


class _Job(NamedTuple):
    source: Path
    target: Path
    preview: Path


def _is_riff(path: Path) -> bool:
    return path.suffix.lower() == ".rmi"


def _result_names(songs: list[Path]) -> list[Path]:
    """A result has no RIFF wrapper, and programs that go by its name would look for one."""
    pairs = zip(songs, distinct_stems(songs), strict=True)
    return [Path(f"{stem}.mid") if _is_riff(song) else song for song, stem in pairs]


def _targets(song: Path, output: Path) -> dict[Path, Path]:
    """Each song, and where it goes."""
    sources = midi.find_files(song)
    if not song.is_dir():
        if output.suffix.lower() not in midi.SUFFIXES or output.is_dir():
            return {song: output / _result_names([Path(song.name)])[0]}
        if _is_riff(output):
            raise ValueError(f"the result is a plain MIDI file; name it {output.stem}.mid")
        return {song: output}
    if output.resolve() == song.resolve():
        raise ValueError("the songs are never overwritten; choose another folder for the output")
    if output.resolve().is_relative_to(song.resolve()):
        sources = [path for path in sources if not path.resolve().is_relative_to(output.resolve())]
    names = _result_names([source.relative_to(song) for source in sources])
    return {source: output / name for source, name in zip(sources, names, strict=True)}


def _jobs(song: Path, output: Path) -> list[_Job]:
    targets = _targets(song, output)
    return [
        _Job(source, target, Path(f"{stem}.wav"))
        for (source, target), stem in zip(
            targets.items(), distinct_stems(targets.values()), strict=True
        )
    ]


def _of_take(path: Path, take: int) -> Path:
    return path.with_stem(f"{path.stem}-take{take + 1}") if take else path


def _write_takes(
    arrangement: Arrangement, job: _Job, outputs: Outputs, options: argparse.Namespace
) -> None:
    origin = outputs.origin(job.source)
    with_preview = options.wav or options.soundfont
    for take in range(options.takes):
        outputs.check(_of_take(job.target, take), origin)
        if with_preview:
            outputs.check(_of_take(job.preview, take), origin)
    for take in range(options.takes):
        temperature = options.temperature * (2 if take else 1)  # or they would hardly differ
        line = arrangement.take(Style(options.seed + take, temperature, options.density))
        path = _of_take(job.target, take)
        outputs.write(path, content := arrangement.content(line), origin)
        console.say(f"  {len(line)} notes: {path}")
        if with_preview:
            from tasks.bass import preview  # slow to import

            sound = preview.wav(content, options.soundfont)
            outputs.write(_of_take(job.preview, take), sound, origin)


def _play(options: argparse.Namespace) -> None:
    Style(options.seed, options.temperature, options.density)
    if not 1 <= options.takes <= 100:
        raise ValueError(f"--takes must be from 1 to 100, got {options.takes}")
    if options.soundfont and not options.soundfont.is_file():
        raise ValueError(f"there is no SoundFont {options.soundfont}")
    jobs, model = _jobs(options.song, options.output), bassists.load(options.model)
    named = {role: getattr(options, role) for role in ("bass", "band", "drums")}
    outputs = Outputs([job.source for job in jobs], is_result, options.force, options.model)
    skipped = console.Skipped()
    for job in jobs:
        source = job.source
        try:
            arrangement = Arrangement.of(model, midi.read(source), options.keep_bass, **named)
            console.say("\n  ".join([str(source), *arrangement.describe()]))
            _write_takes(arrangement, job, outputs, options)
        except (ValueError, OSError) as error:
            if not options.song.is_dir():
                raise ValueError(f"{source}: {error}") from error
            skipped.add(source, error)
    console.say(f"Played {len(jobs) - skipped.count} of {len(jobs)} song(s); see {options.output}")
    skipped.check()


if __name__ == "__main__":
    with console.plain_errors():
        _play(_parser().parse_args())
