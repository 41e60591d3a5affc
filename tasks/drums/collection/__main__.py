"""Writes the shipped classifier's training sounds, and their manifest, into a new folder."""

import argparse
from pathlib import Path

from tasks.common import console

if __name__ == "__main__":
    parser = argparse.ArgumentParser("reservoir-torch drums collect", description=__doc__)
    parser.add_argument("oneshots", type=Path, help="a CSV of path, label and group")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    parser.add_argument("--share", type=Path, default="/usr/share", help="where the packages are")
    options = parser.parse_args()
    with console.plain_errors():
        if options.output.exists():
            raise ValueError(f"{options.output} exists; choose a new folder")
        from tasks.drums.collection import gathering  # only now, so that --help is quick

        gathering.write(gathering.gather(options.oneshots, options.share), options.output)
