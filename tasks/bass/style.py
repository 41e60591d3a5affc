"""What a musician can ask of a trained bassist."""

import math
from dataclasses import dataclass

STYLES = {
    "long-notes": "a note or two a bar, held",
    "roots": "roots, in a rhythm with room in it",
    "eighths": "roots, driving in eighths or faster",
    "offbeats": "roots between the beats",
    "fifths": "root and fifth in turn",
    "octaves": "the root, low and high",
    "walking": "a new note on each beat, with passing notes",
    "arpeggios": "up and down the chord",
    "funk": "syncopated sixteenths",
    "reggae": "a rolling line, as under offbeat chords",
    "riffs": "any other moving line",
}

NO_GROOVES = (
    "this model has no grooves, so it takes no style, chords or bass to go by: "
    "it is the thesis's, or was saved by version 0.1. Train a new one, or use the shipped one"
)


@dataclass(frozen=True)
class Style:
    """The options of one take.

    Attributes:
        seed: picks the take; the model's own by default.
        temperature: 0 always plays the likeliest note, and above 1 it takes more chances.
        density: the fraction of its notes that it keeps, or above 1 how many more it plays.
        name: of one of the model's styles; by default it picks one that suits the band.
    """

    seed: int | None = None
    temperature: float = 1
    density: float = 1
    name: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise ValueError(f"temperature must be at least 0, got {self.temperature}")
        if not 0.01 <= self.density < math.inf:
            raise ValueError(f"density must be at least 0.01, got {self.density}")
        if self.seed is not None and not 0 <= self.seed < 2**62:
            raise ValueError(f"seed must be from 0 to 2**62, got {self.seed}")

    def refuse_name(self) -> None:
        if self.name is not None:
            raise ValueError(NO_GROOVES)
