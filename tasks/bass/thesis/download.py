"""The thesis's corpus, pinned by checksums."""

import hashlib
import shlex
from functools import lru_cache
from pathlib import Path

_LINES = Path(__file__).with_name("registry.txt").read_text().splitlines()
CHECKSUMS = dict(map(shlex.split, _LINES))


@lru_cache(maxsize=16)
def is_from_thesis(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() in CHECKSUMS.values()


def download(url: str, cache: str | None) -> tuple[Path, Path]:
    """The training file and the test folder. Files that are in the cache are not fetched again."""
    import pooch

    folder = Path(cache).expanduser() if cache else pooch.os_cache("reservoir_torch") / "thesis"
    source = pooch.create(folder, url.rstrip("/") + "/", registry=CHECKSUMS)
    for name in CHECKSUMS:
        try:
            source.fetch(name)
        except OSError as error:
            raise ValueError(f"cannot download {name} from {url}: {error}") from error
    return folder / "train.mid", folder / "secret_testing"
