"""Between what people type and what Hydra takes; and its complaints, in one line."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from unittest.mock import patch

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

# Only these check the keys that are added to them. Elsewhere, a misspelt one would be ignored.
_ADDED = re.compile(
    r"^\++(?!\+|(?:model|harmony|frontend|augment|data\.weights|trainer|hydra)\.)(?=\w+\.|experiment=)"
)
_PATH = re.compile(r"(data\.(?:train|test|oneshots|patterns))=([^'\"$].*)")


def _quoted(word: str) -> str:
    """Hydra's grammar rejects the commas and brackets of real file names."""
    match = _PATH.fullmatch(word)
    if not (match and os.path.exists(os.path.expanduser(match[2]))):
        return word
    return f"{match[1]}={QuotedString(match[2], Quote.single).with_quotes()}"


def tidied(words: Sequence[str]) -> list[str]:
    # Its parser refuses -m between two overrides.
    ordered = sorted(words, key=lambda word: word not in ("-m", "--multirun"))
    return [_quoted(_ADDED.sub("", word)) for word in ordered]


def unchecked_help() -> AbstractContextManager[object]:
    """Hydra 1.3 has a lazy object for one help text, which argparse refuses since Python 3.14."""
    return patch.object(argparse.ArgumentParser, "_check_help", lambda *_: None, create=True)


@contextmanager
def one_line_errors() -> Iterator[None]:
    asked = os.environ.get("HYDRA_FULL_ERROR", "")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises them, and prints nothing
    try:
        yield
    except OverrideParseException as error:
        advice = "a value with commas, brackets or spaces needs quotes: \"key='value'\""
        if "=" not in error.override:
            advice = f"it needs a key, as in data.train={error.override}"
        raise ValueError(f"cannot read {error.override}; {advice}") from error
    except (HydraException, OmegaConfBaseException) as error:
        text = re.split(r"Config search path|To append|\s+full_key", str(error))[0]
        if isinstance(error, OmegaConfBaseException) and error.full_key:
            text = f"{error.full_key}: {text}"
        raise ValueError(" ".join(text.split()) + " (--help lists the keys)") from error
    finally:
        os.environ["HYDRA_FULL_ERROR"] = asked
