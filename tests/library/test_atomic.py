import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import reservoir_torch as rt
from reservoir_torch.support import atomic


@pytest.fixture(params=["unnamed", "named"])
def drafts(request, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o440])
def test_saving_keeps_permissions_and_links(tmp_path, drafts, mode):
    (path := tmp_path / "model").touch()
    path.chmod(mode)
    (link := tmp_path / "link").symlink_to(path)
    rt.save(rt.Reservoir(1, 3), link)
    assert mode_of(path) == mode and link.is_symlink() and rt.load(path).size == 3
    assert sorted(tmp_path.iterdir()) == [link, path]


def test_a_new_file_follows_the_umask_and_a_copy_stays_private(tmp_path, drafts):
    (plain := tmp_path / "plain").touch()
    rt.write_atomically(new := tmp_path / "new", b"")
    assert mode_of(new) == mode_of(plain)
    plain.chmod(0o600)
    for copy in (new, tmp_path / "copy"):
        rt.write_atomically(copy, b"secret", like=plain)
        assert mode_of(copy) == 0o600


def test_a_killed_write_leaves_nothing(tmp_path):
    (path := tmp_path / "model").write_bytes(b"earlier")

    def killed_at(call):
        # By its path, so that torch is not imported.
        script = f"""import os, runpy
os.{call} = lambda *_: os.kill(os.getpid(), 9)
runpy.run_path({atomic.__file__!r})["write_atomically"]({str(path)!r}, b"new")"""
        assert subprocess.run([sys.executable, "-c", script]).returncode == -9
        assert path.read_bytes() == b"earlier"

    killed_at("fsync")
    assert [*tmp_path.iterdir()] == [path] or sys.platform != "linux"
    killed_at("replace")  # the draft has its name, and the next write clears it
    rt.write_atomically(path, b"new")
    assert [*tmp_path.iterdir()] == [path]


def test_writers_at_once_leave_one_whole_file(tmp_path, drafts):
    path = tmp_path / "model"
    contents = [bytes([number]) * 10_000 for number in range(24)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda content: rt.write_atomically(path, content), contents))
    assert path.read_bytes() in contents and [*tmp_path.iterdir()] == [path]


def test_a_pipe_is_written_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        rt.write_atomically(pipe, b"model")
        assert reader.read() == b"model" and pipe.is_fifo()
