"""What `drums classify` does: a row for each sample, and perhaps a sorted copy."""

import argparse
import os
from collections import Counter
from pathlib import Path

from tasks import audio
from tasks.common import console, files
from tasks.common.outputs import Outputs
from tasks.drums.classifier.model import Classifier, Verdict
from tasks.drums.sorting import Sorter

_COLUMNS = "path", "label", "confidence", "kind"


def _is_result(content: bytes) -> bool:
    """Version 0.1 wrote no kind."""
    return files.has_header(content, _COLUMNS) or files.has_header(content, _COLUMNS[:-1])


def _row(source: Path, verdict: Verdict) -> tuple[str, str, float, str]:
    # So that a name such as -kick.wav needs no guard against spreadsheets.
    name = os.path.join(".", source) if files.is_formula(str(source)) else str(source)
    return name, verdict.label, round(verdict.confidence, 4), verdict.kind


def _sort(verdicts: dict[Path, Verdict], sorter: Sorter, skipped: console.Skipped) -> None:
    with console.progress("copies", len(verdicts)) as advance:
        for source, verdict in verdicts.items():
            try:
                sorter.add(source, verdict.label or "silent")
            except OSError as error:
                skipped.add(source, f"it could not be copied: {error}")
            advance(1)
    present = f"; {sorter.present} were there already" if sorter.present else ""
    console.say(f"Copied {sorter.copied} file(s) into {sorter.folder}{present}")


def classify(options: argparse.Namespace) -> None:
    sources = audio.find_files(options.audio)
    is_folder = os.path.isdir(options.output) or not os.path.basename(options.output)
    target = Path(options.output, "labels.csv") if is_folder else Path(options.output)
    outputs = Outputs(sources, _is_result, options.force, options.model)
    outputs.check(target)
    sorter = Sorter(options.copy_to, options.audio) if options.copy_to else None
    model = Classifier.load(options.model, options.device)
    skipped = console.Skipped()
    verdicts = {}
    with console.progress("files", len(sources)) as advance:
        for source, verdict in zip(sources, model.files(sources), strict=True):
            if isinstance(verdict, Exception):
                skipped.add(source, verdict)
            else:
                verdicts[source] = verdict
            advance(1)
    if verdicts:
        rows = (_row(source, verdict) for source, verdict in verdicts.items())
        outputs.write(target, files.table(_COLUMNS, rows))
        counts = Counter(verdict.label or "silent" for verdict in verdicts.values()).most_common()
        summary = ", ".join(f"{count} {label}" for label, count in counts)
        console.say(f"{summary}; see {target}")
        if sorter:
            _sort(verdicts, sorter, skipped)
    skipped.check()
