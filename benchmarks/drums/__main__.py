"""Measures the drum classifier on labelled one-shots, and the transcriber on annotated takes."""

import argparse
from pathlib import Path

from benchmarks.drums import classifier, transcriber

parser = argparse.ArgumentParser(prog="python -m benchmarks.drums", description=__doc__)
parser.add_argument("manifest", type=Path, help="a CSV of path, label and group")
parser.add_argument("recordings", type=Path, help="a folder of audio, each with a NAME.txt")
options = parser.parse_args()
classifier.report(options.manifest)
transcriber.report(options.recordings)
