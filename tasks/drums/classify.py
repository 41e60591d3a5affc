"""Labels a drum sample, or every sample in a folder: kick, snare, hihat, tom, cymbal or clap."""

import argparse
import os
from collections import Counter
from pathlib import Path

from tasks import audio
from tasks.common import console, files
from tasks.common.outputs import Outputs
from tasks.drums import arguments
from tasks.drums.classifier.model import Classifier

_COLUMNS = "path", "label", "confidence"


def _classify(options: argparse.Namespace) -> None:
    sources = audio.find_files(options.audio)
    is_folder = os.path.isdir(options.output) or not os.path.basename(options.output)
    target = Path(options.output, "labels.csv" * is_folder)
    outputs = Outputs(
        sources, lambda old: files.has_header(old, _COLUMNS), options.force, options.model
    )
    outputs.check(target)
    model, skipped, rows = Classifier.load(options.model, options.device), console.Skipped(), []
    with console.progress("files", len(sources)) as advance:
        for source, verdict in zip(sources, model.files(sources), strict=True):
            if isinstance(verdict, Exception):
                skipped.add(source, verdict)
            else:
                # So that a name such as -kick.wav needs no guard against spreadsheets.
                name = os.path.join(".", source) if files.is_formula(str(source)) else str(source)
                rows.append((name, verdict.label, round(verdict.confidence, 4)))
            advance(1)
    if rows:
        outputs.write(target, files.table(_COLUMNS, rows))
        counts = Counter(label or "silent" for _, label, _ in rows).most_common()
        console.say(f"{', '.join(f'{count} {label}' for label, count in counts)}; see {target}")
    skipped.check()


if __name__ == "__main__":
    with console.plain_errors():
        _classify(arguments.parser("classify", __doc__, "the CSV file to write").parse_args())
