"""Plays mappings, the bassist and the drum recogniser over OSC, for Pure Data, Max and others."""

import argparse
from pathlib import Path

from tasks.common import console
from tasks.live import DEFAULT_RATE

PATCHES = Path(__file__).parent / "pd"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "reservoir-torch mapping serve", description=__doc__, epilog=f"Pd patches: {PATCHES}"
    )
    parser.add_argument(
        "--model", type=Path, help="a mapping, causal bassist or transcriber to start with"
    )
    parser.add_argument(
        "--folder", type=Path, default=Path("outputs/live"), help="for all its files (%(default)s)"
    )
    parser.add_argument(
        "--rate", type=float, help=f"steps a second ({DEFAULT_RATE:g}); 0 for one at each message"
    )
    parser.add_argument(
        "--host", default="127.0.0.1", help="where to listen; 0.0.0.0 lets in the whole network"
    )
    parser.add_argument(
        "--port", type=int, default=6448, help="to listen on (%(default)s); 0 for any free one"
    )
    parser.add_argument(
        "--reply-port", type=int, default=0, help="where replies go, if not whence messages came"
    )
    parser.add_argument(
        "--wek-port", type=int, default=12000, help="where /wek/outputs goes (%(default)s)"
    )
    return parser


if __name__ == "__main__":
    with console.plain_errors():
        options = _parser().parse_args()
        from tasks.live.serving import serve  # only now, so that --help answers at once

        serve(options)
