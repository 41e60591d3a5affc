"""What the commands that apply a drum model have in common."""

import argparse
from pathlib import Path

from tasks.common.console import FORCE_HELP


def parser(command: str, description: str, output: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"reservoir-torch drums {command}", description=description)
    add = parser.add_argument
    add("audio", type=Path, help="a file or a folder of WAV, FLAC, AIFF, Ogg or MP3")
    add("-o", "--output", required=True, help=output)
    add("--model", type=Path, help="one that you trained; the shipped one by default")
    add("--device", default="cpu", help="cpu (the default), cuda, or auto for a GPU that works")
    add("--force", action="store_true", help=FORCE_HELP)
    return parser
