"""Plays mappings, the bassist and the drum recogniser over OSC, for Pure Data, Max and others."""

import argparse
import gc
import signal
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import filelock
import torch

from tasks.common import checks, console
from tasks.mapping.server.folder import Folder
from tasks.mapping.server.instrument import DEFAULT_RATE, MAX_RATE
from tasks.mapping.server.loop import Loop
from tasks.mapping.server.rack import Rack
from tasks.mapping.server.trainer import Trainer, warm_up
from tasks.mapping.server.unit import House

PATCHES = Path(__file__).parent / "pd"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m tasks.mapping.serve", description=__doc__, epilog=f"Pd patches: {PATCHES}"
    )
    add = parser.add_argument
    add("--model", type=Path, help="a mapping, causal bassist or transcriber to start with")
    add("--folder", type=Path, default=Path("outputs/live"), help="for all its files (%(default)s)")
    add("--rate", type=float, help=f"steps a second ({DEFAULT_RATE:g}); 0 for one at each message")
    add("--host", default="127.0.0.1", help="where to listen; 0.0.0.0 lets in the whole network")
    add("--port", type=int, default=6448, help="to listen on (%(default)s); 0 for any free one")
    add("--reply-port", type=int, default=0, help="where replies go, if not whence messages came")
    add("--wek-port", type=int, default=12000, help="where /wek/outputs goes (%(default)s)")
    return parser


def _listening(host: str, port: int) -> socket.socket:
    made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        made.bind((host, port))
    except OSError as error:
        made.close()
        raise ValueError(f"cannot listen on {host}:{port} ({error}); see --port") from error
    return made


def _serve(options: argparse.Namespace) -> None:
    for name in ("port", "reply_port", "wek_port"):
        checks.within(f"--{name.replace('_', '-')}", getattr(options, name), 0, 65535)
    if options.rate:
        checks.within("--rate", options.rate, 1.0, MAX_RATE)
    with ExitStack() as stack:
        port = stack.enter_context(_listening(options.host, options.port))
        folder = Folder(options.folder)
        try:
            stack.enter_context(filelock.FileLock(folder.state / "lock", blocking=False))
        except filelock.Timeout as error:
            raise ValueError(f"another server is using {folder.root}; see --folder") from error
        stack.callback((trainer := Trainer()).close)
        torch.set_num_threads(1)  # a step is too short to share out
        stack.callback((rack := Rack(House(folder, trainer, options.rate))).close)
        rack.begin(options.model)
        warm_up()
        trainer(int)  # returns once the trainer has warmed up too
        gc.freeze()  # or a full collection would stop the music for a tenth of a second
        sys.setswitchinterval(1e-4)  # so that background work gives way at once

        loop = Loop(port, rack, options.reply_port, options.wek_port)
        for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            signal.signal(number, lambda *_: setattr(loop, "stopping", True))
        host, number = port.getsockname()[:2]
        console.say(f"ready on {host}:{number}; files are in {folder.root}")
        loop.run()


if __name__ == "__main__":
    with console.plain_errors():
        _serve(_parser().parse_args())
