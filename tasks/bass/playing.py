"""What `bass play` does: where each result goes, and its takes."""

import argparse
import os
from pathlib import Path
from typing import NamedTuple

from tasks import midi
from tasks.bass import bassists, takes
from tasks.bass.arranging import Arrangement, chart_song, is_result, steered
from tasks.bass.style import Style
from tasks.common import console
from tasks.common.outputs import Outputs, distinct_stems


class _Job(NamedTuple):
    source: Path | None  # none for chords alone
    target: Path
    preview: Path


def _is_rmi(path: Path) -> bool:
    return path.suffix.lower() == ".rmi"


def _result_names(songs: list[Path]) -> list[Path]:
    """A result has no RIFF wrapper, and programs that go by its name would look for one."""
    pairs = zip(songs, distinct_stems(songs), strict=True)
    return [Path(f"{stem}.mid") if _is_rmi(song) else song for song, stem in pairs]


def _target(song: Path, output: Path) -> Path:
    if output.suffix.lower() not in midi.SUFFIXES or output.is_dir():
        return output / _result_names([Path(song.name)])[0]
    if _is_rmi(output):
        raise ValueError(f"the result is a plain MIDI file; name it {output.stem}.mid")
    return output


def _targets(song: Path, output: Path) -> dict[Path, Path]:
    """Each song, and where it goes."""
    sources = midi.find_files(song)
    if not song.is_dir():
        return {song: _target(song, output)}
    if output.resolve() == song.resolve():
        raise ValueError("the songs are never overwritten; choose another folder for the output")
    if output.resolve().is_relative_to(song.resolve()):
        sources = [path for path in sources if not path.resolve().is_relative_to(output.resolve())]
    names = _result_names([source.relative_to(song) for source in sources])
    return {source: output / name for source, name in zip(sources, names, strict=True)}


def _jobs(song: Path | None, output: Path) -> list[_Job]:
    if song is None:
        target = _target(Path("chords.mid"), output)
        return [_Job(None, target, target.with_suffix(".wav"))]
    targets = _targets(song, output)
    stems = distinct_stems(targets.values())
    return [
        _Job(source, target, Path(f"{stem}.wav"))
        for (source, target), stem in zip(targets.items(), stems, strict=True)
    ]


def _of_take(path: Path, take: int) -> Path:
    return path.with_stem(f"{path.stem}-take{take + 1}") if take else path


def _write_takes(
    arrangement: Arrangement, job: _Job, outputs: Outputs, options: argparse.Namespace
) -> None:
    origin = outputs.origin(job.source) if job.source else None
    with_preview = options.wav or options.soundfont
    for take in range(options.takes):
        outputs.check(_of_take(job.target, take), origin)
        if with_preview:
            outputs.check(_of_take(job.preview, take), origin)
    for take in range(options.takes):
        temperature = options.temperature * (2 if take else 1)  # or they would hardly differ
        found = arrangement.take(
            Style(options.seed + take, temperature, options.density, options.style)
        )
        path = _of_take(job.target, take)
        content = arrangement.content(found)
        outputs.write(path, content, origin)
        style = f", style {found.style}" if found.style else ""
        console.say(f"  {len(found.line)} notes{style}: {path}")
        if with_preview:
            from tasks.bass import preview  # slow to import

            sound = preview.wav(content, options.soundfont)
            outputs.write(_of_take(job.preview, take), sound, origin)


def play(options: argparse.Namespace) -> None:
    style = Style(options.seed, options.temperature, options.density, options.style)
    if not 1 <= options.takes <= 100:
        raise ValueError(f"--takes must be from 1 to 100, got {options.takes}")
    if options.soundfont and not options.soundfont.is_file():
        raise ValueError(f"there is no SoundFont {options.soundfont}")
    steering = steered(options.chords, options.bars, options.carry_on, options.like)
    stand_in = chart_song(options.song is not None, steering.chart, options.tempo, options.metre)
    jobs = _jobs(options.song, options.output)
    model_path = options.model or bassists.DEFAULT
    model = bassists.load(model_path)
    takes.check(model.bassist, steering, style)
    named = {role: getattr(options, role) for role in ("bass", "band", "drums")}
    inputs = [*(job.source for job in jobs), options.like, options.chords]
    files = [Path(path) for path in inputs if path and os.path.isfile(path)]
    outputs = Outputs(files, is_result, options.force, model_path)
    skipped = console.Skipped()
    for job in jobs:
        source = job.source or "the chords"
        try:
            file = midi.read(job.source or stand_in)
            arrangement = Arrangement.of(model, file, options.keep_bass, steering, **named)
            console.say("\n  ".join([str(source), *arrangement.describe()]))
            _write_takes(arrangement, job, outputs, options)
        except (ValueError, OSError) as error:
            if not (options.song and options.song.is_dir()):
                raise ValueError(f"{source}: {error}") from error
            skipped.add(source, error)
    console.say(f"Played {len(jobs) - skipped.count} of {len(jobs)} song(s); see {options.output}")
    skipped.check()
