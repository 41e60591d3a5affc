"""Turns a drum recording, or each one in a folder, into timed hits: NAME.csv and NAME.mid."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tasks import audio
from tasks.common import checks, console, files
from tasks.common.outputs import Outputs, distinct_stems
from tasks.drums import arguments, general_midi
from tasks.drums.transcriber.listener import hits_in
from tasks.drums.transcriber.model import Hit, Transcriber

_COLUMNS = "time", "label", "confidence"


def _is_result(content: bytes) -> bool:
    return files.has_header(content, _COLUMNS) or general_midi.TRACK_NAME.encode() in content[:99]


def _names(sources: Sequence[Path], root: Path) -> list[Path]:
    folder = root if root.is_dir() else root.parent
    return distinct_stems(source.relative_to(folder) for source in sources)


def _as_midi(hits: Sequence[Hit], labels: Sequence[str], tempo: float) -> bytes:
    notes = general_midi.notes_for(labels)
    rows = np.reshape([(hit.time, notes[hit.label], hit.velocity) for hit in hits], (-1, 3))
    return general_midi.as_file(general_midi.Pattern(*rows.T), tempo)


def _transcribe(options: argparse.Namespace) -> None:
    checks.within("--tempo", options.tempo, 20.0, 400.0)
    if (output := Path(options.output)).exists() and not output.is_dir():
        raise ValueError(f"the output must be a folder, but {output} is a file")
    sources, model = (
        audio.find_files(options.audio),
        Transcriber.load(options.model, options.device),
    )
    if options.threshold is not None:
        model = replace(model, threshold=options.threshold)
    outputs = Outputs(sources, _is_result, options.force, options.model)
    skipped = console.Skipped()
    with console.progress("recordings", len(sources)) as advance:
        for source, name in zip(sources, _names(sources, options.audio), strict=True):
            table, song = (output / f"{name}.{suffix}" for suffix in ("csv", "mid"))
            try:
                origin = outputs.origin(source)
                outputs.check(table)
                outputs.check(song, origin)
                hits = list(hits_in(source, model, advance))
                outputs.write(table, files.table(_COLUMNS, (hit[:3] for hit in hits)))
                outputs.write(song, _as_midi(hits, model.labels, options.tempo), origin)
            except (ValueError, OSError) as error:
                skipped.add(source, error)
                continue
            counts = Counter(hit.label for hit in hits).most_common()
            console.say(f"{table}: {', '.join(f'{n} {label}' for label, n in counts) or 'no hits'}")
    skipped.check()


if __name__ == "__main__":
    parser = arguments.parser("transcribe", __doc__, "the folder to write into")
    parser.add_argument("--tempo", type=float, default=120, help="of the MIDI file's bars (120)")
    parser.add_argument("--threshold", type=float, help="the least confidence; lower finds more")
    with console.plain_errors():
        _transcribe(parser.parse_args())
