"""Why a file's audio cannot be had. The messages give the cause, and not the file's name."""


class NoSound(ValueError):
    """A whole file with no audio track, such as a silent video."""


def unreadable(cause: str) -> ValueError:
    return ValueError(f"it cannot be read as audio: {cause}")


def damaged(cause: str) -> ValueError:
    return ValueError(f"it is damaged or cut short: {cause}")


def cut_short(seconds: float, declared: float) -> ValueError:
    return ValueError(
        f"it is cut short: its header says {declared:.2f} s, but it has {seconds:.2f} s"
    )
