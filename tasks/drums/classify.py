"""Labels a sample, or all in a folder: kick, snare, hihat, tom, cymbal, clap or other."""

from pathlib import Path

from tasks.common import console
from tasks.drums import arguments

if __name__ == "__main__":
    parser = arguments.parser("classify", __doc__, "the CSV file to write")
    parser.add_argument(
        "--copy-to",
        type=Path,
        metavar="FOLDER",
        help="also copy each sample into FOLDER/LABEL; nothing is moved or overwritten",
    )
    with console.plain_errors():
        options = parser.parse_args()
        from tasks.drums.labelling import classify  # only now, so that --help is quick

        classify(options)
