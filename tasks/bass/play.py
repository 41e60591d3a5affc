"""Writes a new bass line for a MIDI song, or for every song in a folder."""

import argparse
from pathlib import Path

from tasks import midi
from tasks.bass import bassists
from tasks.bass.arranging import Arrangement, is_result
from tasks.bass.style import Style
from tasks.common import console
from tasks.common.outputs import Outputs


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
    add("--force", action="store_true", help="write over files that this command did not make")
    return parser


def _jobs(song: Path, output: Path) -> list[tuple[Path, Path]]:
    """Each song, and where it goes."""
    sources = midi.find_files(song)
    if not song.is_dir():
        is_file = output.suffix.lower() in midi.SUFFIXES and not output.is_dir()
        return [(song, output if is_file else output / song.name)]
    if output.resolve() == song.resolve():
        raise ValueError("the songs are never overwritten; choose another folder for the output")
    if output.resolve().is_relative_to(song.resolve()):
        sources = [path for path in sources if not path.resolve().is_relative_to(output.resolve())]
    return [(source, output / source.relative_to(song)) for source in sources]


def _write_takes(
    arrangement: Arrangement, target: Path, outputs: Outputs, options: argparse.Namespace
) -> None:
    for take in range(options.takes):
        temperature = options.temperature * (2 if take else 1)  # or they would hardly differ
        line = arrangement.take(Style(options.seed + take, temperature, options.density))
        path = target.with_stem(f"{target.stem}-take{take + 1}") if take else target
        outputs.write(path, content := arrangement.content(line))
        console.say(f"  {len(line)} notes: {path}")
        if options.wav or options.soundfont:
            from tasks.bass import preview  # slow to import

            outputs.write(path.with_suffix(".wav"), preview.wav(content, options.soundfont))


def _play(options: argparse.Namespace) -> None:
    Style(options.seed, options.temperature, options.density)
    if not 1 <= options.takes <= 100:
        raise ValueError(f"--takes must be from 1 to 100, got {options.takes}")
    if options.soundfont and not options.soundfont.is_file():
        raise ValueError(f"there is no SoundFont {options.soundfont}")
    jobs, model = _jobs(options.song, options.output), bassists.load(options.model)
    named = {role: getattr(options, role) for role in ("bass", "band", "drums")}
    outputs = Outputs([source for source, _ in jobs], is_result, options.force)
    skipped = console.Skipped()
    for source, target in jobs:
        try:
            arrangement = Arrangement.of(model, midi.read(source), options.keep_bass, **named)
            console.say("\n  ".join([str(source), *arrangement.describe()]))
            _write_takes(arrangement, target, outputs, options)
        except (ValueError, OSError) as error:
            if not options.song.is_dir():
                raise ValueError(f"{source}: {error}") from error
            skipped.add(source, error)
    console.say(f"Played {len(jobs) - skipped.count} of {len(jobs)} song(s); see {options.output}")
    skipped.check()


if __name__ == "__main__":
    with console.plain_errors():
        _play(_parser().parse_args())
