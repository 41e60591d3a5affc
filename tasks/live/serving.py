"""Starting the server, and closing it whatever happens."""

import argparse
import gc
import signal
import socket
import sys
from contextlib import ExitStack

import filelock
import torch

from reservoir_torch import checks
from tasks.common import console
from tasks.live import MAX_RATE
from tasks.live.folder import Folder
from tasks.live.loop import EventLoop
from tasks.live.rack import Rack
from tasks.live.trainer import Trainer, warm_up
from tasks.live.unit import House


def _listening(host: str, port: int) -> socket.socket:
    made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        made.bind((host, port))
    except OSError as error:
        made.close()
        raise ValueError(f"cannot listen on {host}:{port} ({error}); see --port") from error
    return made


def serve(options: argparse.Namespace) -> None:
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

        loop = EventLoop(port, rack, options.reply_port, options.wek_port)
        for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            signal.signal(number, lambda *_: setattr(loop, "stopping", True))
        host, number = port.getsockname()[:2]
        console.say(f"ready on {host}:{number}; files are in {folder.root}")
        loop.run()
