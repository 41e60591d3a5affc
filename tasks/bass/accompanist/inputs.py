"""The inputs of each network, with the whole song at hand and with only the past."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.bass.accompanist.band_frames import Cue, Map
from tasks.bass.accompanist.context import Doubled, Lead, Span, Tap, intervals, tap_table


class Inputs(NamedTuple):
    """Tables of taps."""

    causal: bool
    shortlist: Array  # their sum picks the pitch classes worth scoring
    harmony: Array
    rhythm: Array
    roles: Array  # read at the pitch class of each role


_ALL = range(12)
_FIFTH = (0, 7)
_TRIAD = (0, 7, 3, 4, 5)
_CUES = [cue for cue in Cue if cue != Cue.FLOOR]
_PULSE = [Cue.ONSET, Cue.LOW_ONSET, Cue.ROOT_MOVES, Cue.KICK, Cue.SNARE, Cue.HI_HAT, Cue.SOUNDING]
_TEXTURE = [Cue.SOUNDING, Cue.VOICES, Cue.HEIGHT, Cue.ROOT_MOVES]


def _chord(steps: int) -> list[Tap]:
    return [
        *intervals(Tap(Map.CHORD, steps=steps), _ALL),
        *intervals(Tap(Map.LOWEST, steps=steps), (0, 2, 3, 4, 5, 7, 8, 9, 10)),
        *intervals(Tap(Map.ALL, steps=steps), (0, 1, 3, 4, 6, 7, 10, 11)),
        *intervals(Tap(Map.STRUCK, steps=steps), _FIFTH),
        *intervals(Tap(Map.LOWEST_STRUCK, steps=steps), _FIFTH),
        *(Tap(cue, steps=steps) for cue in (Cue.ONSET, Cue.LOW_ONSET, *_TEXTURE)),
    ]


def _roots(
    above: Sequence[int], span: Span | None = None, steps: int = 0, bars: int = 0
) -> list[Tap]:
    return intervals(Tap(Map.ROOT, span, steps, bars), above)


WHOLE_SONG = Inputs(
    causal=False,
    shortlist=tap_table(
        [Tap(Map.ROOT), Tap(Map.ROOT), Tap(Map.ALL), Tap(Map.ROOT, steps=1)]
        + [Tap(Map.ROOT, span) for span in (Span.BAR, Span.NEXT_BAR, Span.SONG, Span.SONG)]
    ),
    harmony=tap_table(
        _chord(0)
        + _roots(_FIFTH, steps=1)
        + _roots(_FIFTH, steps=2)
        + _roots(_FIFTH, Span.PAST_BEAT)
        + [Tap(Map.ROOT, steps=steps) for steps in (-1, -2, 4, -4)]
        + _roots(_FIFTH, Span.PAST_BAR)
        + _roots(_FIFTH, Span.NEXT_BAR)
        + _roots(_FIFTH, Span.PAST_PHRASE)
        + _roots(_FIFTH, Span.NEXT_PHRASE)
        + _roots(_TRIAD, Span.NEXT_BEAT)
        + _roots(_TRIAD, Span.HALF_BAR)
        + _roots(_TRIAD, Span.BAR)
        + _roots(_ALL, Span.SONG)
        + [Tap(cue, span) for cue in _TEXTURE for span in (Span.BAR, Span.SONG)]
    ),
    rhythm=tap_table(
        [Tap(cue) for cue in _CUES]
        + [Tap(cue, steps=steps) for cue in _PULSE for steps in (-2, -1, 1, 2)]
        + [Tap(cue, steps=steps) for cue in (Cue.ONSET, Cue.KICK) for steps in (-4, -3, 3, 4)]
        + [Tap(cue, bars=bars) for cue in (Cue.LOW_ONSET, Cue.KICK) for bars in (-2, -1, 1, 2)]
        + [Tap(cue, span) for cue in _CUES for span in (Span.BAR, Span.SONG)]
        + [Tap(cue, span) for cue in _PULSE for span in (Span.NEXT_BEAT, Span.NEXT_PHRASE)]
    ),
    roles=tap_table([Tap(Map.STRUCK)]),
)


def _joined(table: Array, taps: list[Tap]) -> Array:
    return np.concatenate([table, tap_table(taps)], 1)


WHOLE_SONG_DOUBLED = WHOLE_SONG._replace(
    shortlist=_joined(
        WHOLE_SONG.shortlist,
        [Tap(Doubled.STRUCK)] * 2
        + [Tap(Doubled.RINGING), Tap(Doubled.HALF_BAR)] * 3
        # The root of a chord may be missing, as under a melody: then its third and fifth tell.
        + intervals(Tap(Doubled.BAR), (4, 7, 7)),
    ),
    harmony=_joined(
        WHOLE_SONG.harmony,
        [Tap(column) for column in (*Doubled, *Lead)]
        + intervals(Tap(Doubled.SOUNDING), range(1, 12))
        + intervals(Tap(Doubled.RINGING), (3, 4, 5, 7, 8, 9))
        + intervals(Tap(Doubled.HALF_BAR), (3, 4, 5, 7))
        + intervals(Tap(Doubled.BAR), (2, 3, 4, 5, 7))
        + intervals(Tap(Doubled.SONG_RELATIVE), (5, 7))
        + intervals(Tap(Doubled.STRUCK), (5, 7))
        + intervals(Tap(Doubled.NEXT_BEAT), (5, 7))
        + [Tap(column, interval=5) for column in (Doubled.ON_HALF_BAR, Doubled.ON_BAR)]
        + [Tap(Doubled.STRUCK, steps=steps) for steps in (-1, 1)]
        + [Tap(Doubled.SOUNDING, steps=steps) for steps in (1, 2)],
    ),
    rhythm=_joined(
        WHOLE_SONG.rhythm,
        [Tap(lead, steps=steps) for lead in (Lead.DOUBLING, Lead.ONSET) for steps in range(-2, 3)],
    ),
    roles=_joined(WHOLE_SONG.roles, [Tap(Doubled.STRUCK)]),
)

PAST_ONLY = Inputs(
    causal=True,
    shortlist=tap_table(
        [Tap(Map.ROOT, steps=-1), Tap(Map.ROOT, steps=-1), Tap(Map.ALL, steps=-1)]
        + [Tap(Map.ROOT, bars=bars) for bars in (-1, -2, -4)]
        + [Tap(Map.ROOT, span, steps=-1) for span in (Span.PAST_BAR, Span.PAST_ALL, Span.PAST_ALL)]
    ),
    harmony=tap_table(
        _chord(-1)
        + [tap for steps in (-2, -3, -8) for tap in _roots(_FIFTH, steps=steps)]
        + [tap for bars in (-1, -2, -4, -8) for tap in _roots(_FIFTH, bars=bars)]
        + [Tap(Map.ROOT, steps=-1, bars=bars) for bars in (-1, -2, -4, -8)]
        + _roots(_TRIAD, Span.PAST_BEAT, steps=-1)
        + _roots(_TRIAD, Span.PAST_BAR, steps=-1)
        + _roots(_FIFTH, Span.PAST_PHRASE, steps=-1)
        + _roots(_ALL, Span.PAST_ALL, steps=-1)
        + [Tap(cue, Span.PAST_BAR, steps=-1) for cue in _TEXTURE]
        + [Tap(Cue.ROOT_MOVES, bars=bars) for bars in (-1, -2, -4, -8)]
    ),
    rhythm=tap_table(
        [Tap(cue, steps=-1) for cue in _CUES]
        + [Tap(cue, steps=steps) for cue in _PULSE for steps in (-2, -3, -4, -8)]
        + [Tap(cue, bars=bars) for cue in _PULSE for bars in (-1, -2, -4)]
        + [Tap(cue, steps=-1, bars=-1) for cue in (Cue.LOW_ONSET, Cue.KICK)]
        + [Tap(cue, span, steps=-1) for cue in _CUES for span in (Span.PAST_BAR, Span.PAST_ALL)]
    ),
    roles=tap_table([Tap(Map.STRUCK, steps=-1), Tap(Map.STRUCK, bars=-1)]),
)
LONGEST_MEMORY = 8  # bars
