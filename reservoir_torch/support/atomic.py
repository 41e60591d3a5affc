"""Writing a file whole or not at all."""

import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

type PathLike = str | os.PathLike[str]

_DRAFT = ".reservoir_torch.writing"
_ACL = "system.posix_acl_access"
_DESCRIPTORS = Path("/proc/self/fd")


def write_atomically(path: PathLike, content: bytes, *, like: PathLike | None = None) -> None:
    """Replace the file at `path`, and keep its permissions.

    If that is cut short, the earlier file stays whole. `like` is a file that `content` was copied
    from: the copy is no more open to others than that.
    """
    path = Path(path)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must stay one
            path.write_bytes(content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        originals = [Path(file) for file in (target, like) if file and os.path.exists(file)]
        with _draft_in(target.parent) as draft:
            _write(draft, content, originals)
            draft.replace(target)
    except OSError as error:  # a full disk names no file, and other errors name the draft
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    """A free name. A folder's only writer takes a fixed one, and so clears what a kill left."""
    with ExitStack() as stack:
        draft = folder / f"{_DRAFT}-{secrets.token_hex(8)}"
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                (folder / _DRAFT).unlink(missing_ok=True)
                draft = folder / _DRAFT
        stack.callback(draft.unlink, missing_ok=True)
        yield draft


def _open_unnamed(folder: Path, mode: int) -> int | None:
    """Linux has files without a name, which vanish with a killed process."""
    if hasattr(os, "O_TMPFILE") and _DESCRIPTORS.is_dir():
        with suppress(OSError):  # not on every file system
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _write(draft: Path, content: bytes, originals: list[Path]) -> None:
    mode = 0o600 if originals else 0o666
    unnamed = _open_unnamed(draft.parent, mode)

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags, mode) if unnamed is None else unnamed

    with open(draft, "xb", opener=opener) as file:
        if originals:
            _copy_permissions(originals, file.fileno())
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        if unnamed is not None:
            # Only with a dir_fd does Python follow the link in /proc.
            os.link(_DESCRIPTORS / str(unnamed), draft, src_dir_fd=unnamed)


def _copy_permissions(originals: list[Path], descriptor: int) -> None:
    """Those of the first original, less what any other denies to the group or to the world."""
    if sys.platform == "win32":
        return
    first, *others = (path.stat() for path in originals)
    mode = stat.S_IMODE(first.st_mode)
    for other in others:
        mode &= other.st_mode | stat.S_IRWXU
    with suppress(OSError):
        os.fchown(descriptor, -1, first.st_gid)
        os.fchown(descriptor, first.st_uid, -1)  # only root may
    if os.fstat(descriptor).st_gid != first.st_gid:
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gets what anyone does
    if sys.platform == "linux":
        with suppress(OSError):
            os.removexattr(descriptor, _ACL)  # the folder's default
        with suppress(OSError):
            os.setxattr(descriptor, _ACL, os.getxattr(originals[0], _ACL))
    with suppress(OSError):  # FAT has no permissions
        os.fchmod(descriptor, mode)
