"""What the `transcribe` command does."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from reservoir_torch import checks
from tasks import audio
from tasks.common import console, files
from tasks.common.outputs import Outputs, distinct_stems
from tasks.drums import general_midi
from tasks.drums.general_midi import Pattern
from tasks.drums.transcriber import sequence, tempo
from tasks.drums.transcriber.grid import BAR, BarGrid
from tasks.drums.transcriber.listener import hits_in
from tasks.drums.transcriber.model import Transcriber

_COLUMNS = "time", "label", "confidence"
_PLAIN_TEMPO = 120


def _is_result(content: bytes) -> bool:
    return files.has_header(content, _COLUMNS) or general_midi.TRACK_NAME.encode() in content[:99]


def _names(sources: Sequence[Path], root: Path) -> list[Path]:
    folder = root if root.is_dir() else root.parent
    return distinct_stems(source.relative_to(folder) for source in sources)


def _grid(pattern: Pattern, options: argparse.Namespace) -> tuple[BarGrid, str]:
    """The bars, and what to say of them."""
    if options.tempo is not None:
        grid = BarGrid.steady(options.tempo, options.downbeat or 0.0)
    elif found := tempo.find_grid(pattern, options.downbeat):
        grid = found
    else:
        grid = BarGrid.steady(_PLAIN_TEMPO, options.downbeat or 0.0)
        return grid, f"too few hits to tell the tempo, so {_PLAIN_TEMPO} BPM"
    first_hit = pattern.times[0] if len(pattern.times) else 0
    bars = np.ceil(grid.places_of(first_hit) / BAR - 0.05)
    downbeat = max(float(grid.times_of(BAR * bars)), 0)
    pace = f"{grid.tempo:.4g} BPM" if len(grid.times) == 2 else f"about {grid.tempo:.0f} BPM"
    return grid, f"{pace}, a downbeat at {downbeat:.2f} s"


def transcribe(options: argparse.Namespace) -> None:
    if options.tempo is not None:
        checks.within("--tempo", options.tempo, 20.0, 400.0)
    if options.downbeat is not None:
        checks.within("--downbeat", options.downbeat, 0.0, 1e5)
    quantise = options.quantise or options.grid is not None
    output = Path(options.output)
    if output.exists() and not output.is_dir():
        raise ValueError(f"the output must be a folder, but {output} is a file")
    sources = audio.find_files(options.audio)
    model = Transcriber.load(options.model, options.device)
    if options.threshold is not None:
        model = replace(model, threshold=options.threshold)
    outputs = Outputs(sources, _is_result, options.force, options.model)
    skipped = console.Skipped()
    with console.progress("recordings", len(sources)) as advance:
        for source, name in zip(sources, _names(sources, options.audio), strict=True):
            table = output / f"{name}.csv"
            song = output / f"{name}.mid"
            try:
                origin = outputs.origin(source)
                outputs.check(table)
                outputs.check(song, origin)
                hits = list(hits_in(source, model, advance))
                pattern = sequence.pattern_of(hits, model.labels)
                grid, bars = _grid(pattern, options)
                rows = ((hit.time, hit.label, hit.confidence) for hit in hits)
                outputs.write(table, files.table(_COLUMNS, rows))
                outputs.write(song, sequence.as_file(pattern, grid, quantise, options.grid), origin)
            except (ValueError, OSError) as error:
                skipped.add(source, error)
                continue
            counts = Counter(hit.label for hit in hits).most_common()
            drums = ", ".join(f"{count} {label}" for label, count in counts)
            console.say(f"{table}: {drums}; {bars}" if hits else f"{table}: no hits")
    skipped.check()
