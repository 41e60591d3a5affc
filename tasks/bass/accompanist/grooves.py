"""Grooves: what a bass does at each place of a bar, on average.

A groove is a table (SLOTS + 1, OUTPUTS) of the player's own targets. The network learns to play
from each song's own table, so it can play from any: that of a style, of another song, or a blend.
"""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy import ndarray as Array
from scipy.cluster.vq import kmeans2, vq
from scipy.optimize import brentq
from scipy.special import expit, logit

import reservoir_torch as rt
from tasks.bass.accompanist.analysis import PROFILE_WIDTH, SongAnalysis, lone_kicks
from tasks.bass.accompanist.bars import SLOTS, slot_means
from tasks.bass.accompanist.chords import Role
from tasks.bass.accompanist.player import OF_A_NOTE, OUTPUTS, Output, Played
from tasks.bass.accompanist.styles import style_of
from tasks.bass.style import STYLES, Style
from tasks.midi import Notes

_CHARACTER = [
    *(Output.ROLE + role for role in (Role.ROOT, Role.FIFTH, Role.THIRD, Role.SECOND)),
    Output.ABOVE,
    Output.MOVE,
    Output.STEP,
]
_NEIGHBOURS = -2, -1, 1, 2
WIDTH = Output.PLAYING - Output.NOTE + len(_NEIGHBOURS) + 2 * len(_CHARACTER) + 1

_SHARPNESS = 2
_LONE_KICK = 0.35  # the value of `lone_kicks` from which the bass joins the kick
_GUESS_ALPHA = 0.6  # the guesser's ridge, over the square root of the number of songs
_THINNED = 0.5  # what a song counts for with a thinner band
_GROOVES_A_SONG = 12  # that takes go through
_VARIATION = 0.1  # of a chance, at temperature 1


def measured(targets: Array, analysis: SongAnalysis) -> Array:
    """The groove of a real line, over the bars in which it plays."""
    playing = targets[:, Output.PLAYING] > 0
    return slot_means(targets[playing], analysis.bars.slots[playing])


def of_line(line: Notes, analysis: SongAnalysis) -> Array | None:
    """None if it has no note while the band plays."""
    played = Played.of(line, analysis.grid)
    return measured(played.targets(analysis), analysis) if len(played.steps) else None


def inputs(table: Array) -> Array:
    """(SLOTS + 1, WIDTH): the network's inputs for a groove, in each slot."""
    notes = table[:, [Output.NOTE]]
    around = [np.append(np.roll(notes[:SLOTS], -shift), 0) for shift in _NEIGHBOURS]
    usual = table[:SLOTS].mean(0)
    overall = np.append(usual[_CHARACTER] / (usual[Output.NOTE] + 0.02), 2 * usual[Output.NOTE])
    columns = [
        2 * table[:, OF_A_NOTE],
        2 * np.stack(around, 1),
        table[:, _CHARACTER] / (notes + 0.05),
        np.tile(overall, (SLOTS + 1, 1)),
    ]
    return np.concatenate(columns, 1, dtype=np.float32)


class SongGroove(NamedTuple):
    """One training song."""

    table: Array
    profile: Array | None
    style: str
    is_whole: bool  # or else it is the song before, with a thinner band

    @classmethod
    def of(cls, table: Array, analysis: SongAnalysis, is_whole: bool = True) -> Self:
        return cls(table, analysis.profile, style_of(table, analysis.song), is_whole)


def _points(tables: Array) -> Array:
    """(tables, K): what grooves are compared by. The rhythm counts twice."""
    return tables[:, :, [Output.NOTE, Output.NOTE, *_CHARACTER]].reshape(len(tables), -1)


def _clusters(tables: Array, songs: int, fewest: int) -> Array:
    """A label for each table, from 0 for the commonest. No label has under `fewest`."""
    points = _points(tables).astype(float)
    count = min(len(tables) // songs, len(np.unique(points, axis=0)))
    if count < 2:
        return np.zeros(len(tables), int)
    with warnings.catch_warnings(action="ignore"):  # of empty clusters, which are dropped here
        centres, labels = kmeans2(points, count, iter=20, minit="++", seed=0)
    sizes = np.bincount(labels, minlength=len(centres))
    while sizes.min() < fewest:
        centres = np.delete(centres, sizes.argmin(), 0)
        labels, _ = vq(points, centres)
        sizes = np.bincount(labels, minlength=len(centres))
    ranks = (-sizes).argsort(kind="stable").argsort()
    return ranks[labels]


def _sharpened(table: Array) -> Array:
    """A mean of many lines plays everywhere a little. This has as many notes, in fewer places."""
    chances = table[:SLOTS, Output.NOTE].clip(1e-3, 1 - 1e-3)
    odds = _SHARPNESS * logit(chances)
    shift = brentq(lambda shift: expit(odds + shift).sum() - chances.sum(), -50, 50)
    table = table.copy()
    table[:SLOTS, OF_A_NOTE] *= (expit(odds + shift) / chances)[:, None]
    return table


@dataclass(frozen=True)
class Grooves:
    """The grooves that a model has learned, and how it chooses among them.

    Attributes:
        styles: the style that each groove belongs to. Within one, the commonest comes first.
        tables: (grooves, SLOTS + 1, OUTPUTS).
        guesser: from a band's profile to the table to expect. A causal model has none.
    """

    styles: Sequence[str]
    tables: Array
    guesser: rt.Ridge | None

    def __post_init__(self) -> None:
        shape = len(self.styles), SLOTS + 1, OUTPUTS
        if self.tables.shape != shape or not (abs(self.tables) < 10).all():
            raise ValueError("its grooves are not tables of chances")
        if not set(self.styles) <= set(STYLES):
            raise ValueError("it has a style that is unknown")

    @classmethod
    def fit(cls, samples: Sequence[SongGroove], songs: int, fewest: int) -> Self:
        """A groove for about every so many `songs` of a style, and from `fewest` at least."""
        members = defaultdict(list)
        for sample in samples:
            if sample.is_whole:
                members[sample.style].append(sample.table)
        fewest = min(fewest, max(map(len, members.values())))
        styles = []
        means = []
        for style in STYLES:
            tables = np.array(members[style], float)
            if len(tables) >= fewest:
                labels = _clusters(tables, songs, fewest)
                for label in np.unique(labels):
                    styles.append(style)
                    means.append(_sharpened(tables[labels == label].mean(0)))
        guesser = None if samples[0].profile is None else _guesser(samples)
        return cls(styles, np.round(means, 3), guesser)

    def named(self, name: str) -> str:
        """The style that a user means."""
        known = list(dict.fromkeys(self.styles))
        letters = "".join(filter(str.isalpha, name.lower()))
        for style in known:
            if letters == style.replace("-", ""):
                return style
        raise ValueError(f"there is no style {name!r}; this model has {', '.join(known)}")

    def choose(self, style: Style, profile: Array | None, lean: float) -> tuple[str | None, Array]:
        """A style's name and a table for this take. Each seed has the groove that suits next best.

        Seed 0, with no style asked for, has the table that the band suggests, moved by a fraction
        `lean` toward the nearest groove. That blend has no name.
        """
        ranked = list(range(len(self.styles)))
        expected = np.zeros((SLOTS + 1, OUTPUTS))  # which the network takes for "unknown"
        if self.guesser and profile is not None:
            guess = self.guesser(torch.from_numpy(profile)).numpy(force=True)
            expected[:SLOTS] = guess.reshape(SLOTS, OUTPUTS)
            expected[:SLOTS] = _on_the_kick(expected[:SLOTS], lone_kicks(profile))
            ranked = self._ranked(expected)
        take = style.seed if style.seed and style.temperature else 0
        if style.name is not None:
            options = self._of_style(self.named(style.name), ranked)
        elif profile is None:
            return None, expected
        elif not take:
            fraction = min(lean * style.temperature, 1)
            blend = (1 - fraction) * expected + fraction * self.tables[ranked[0]]
            return None, varied(blend, style, take)
        else:
            options = self._one_of_each_style_first(ranked)[:_GROOVES_A_SONG]
        chosen = options[take % len(options)]
        return self.styles[chosen], varied(self.tables[chosen], style, take)

    def _of_style(self, name: str, ranked: list[int]) -> list[int]:
        """Whoever names a style wants a typical groove of it, as well as one that suits."""
        suiting = [n for n in ranked if self.styles[n] == name]

        def cost(number: int) -> tuple[bool, int]:
            # Averaging can wash out the very trait that a groove's songs were named for.
            is_washed_out = style_of(self.tables[number]) != name
            return is_washed_out, suiting.index(number) + number  # commoner ones have low numbers

        return sorted(suiting, key=cost)

    def _ranked(self, expected: Array) -> list[int]:
        """By how far the guess leans their way; the nearest would always be the blandest."""
        points = _points(self.tables)
        centre = points.mean(0)
        ways = (points - centre) / (np.linalg.norm(points - centre, axis=1, keepdims=True) + 1e-9)
        leanings = np.einsum("gk,k->g", ways, _points(expected[None])[0] - centre)
        return (-leanings).argsort(kind="stable").tolist()

    def _one_of_each_style_first(self, ranked: list[int]) -> list[int]:
        """Among the better half."""
        better = ranked[: max(len(ranked) // 2, _GROOVES_A_SONG)]
        firsts = {self.styles[number]: number for number in reversed(better)}.values()
        return sorted(better, key=lambda number: number not in firsts)


def _on_the_kick(table: Array, kicks: Array) -> Array:
    """Few finished songs are only pads and drums, so the guess misses what sketches expect."""
    usual = table[:, OF_A_NOTE].sum(0) / max(table[:, Output.NOTE].sum(), 1)
    missing = np.where(kicks > _LONE_KICK, kicks - table[:, Output.NOTE], 0).clip(0)
    table = table.copy()
    table[:, OF_A_NOTE] += missing[:, None] * usual
    return table


def _guesser(samples: Sequence[SongGroove]) -> rt.Ridge:
    profiles = torch.from_numpy(np.array([sample.profile for sample in samples]))
    tables = torch.from_numpy(np.array([sample.table[:SLOTS].ravel() for sample in samples]))
    weights = torch.tensor([1 if sample.is_whole else _THINNED for sample in samples])
    alpha = np.sqrt(len(samples)) * _GUESS_ALPHA
    guesser = rt.Ridge(PROFILE_WIDTH, tables.shape[1], alpha=alpha)
    return guesser.fit(profiles, tables, weights=weights)


def varied(table: Array, style: Style, take: int) -> Array:
    """A take's version: it favours some places of the bar and some roles there, throughout.

    The first take is varied only above temperature 1.
    """
    rng = np.random.default_rng(take)
    heat = style.temperature if take else style.temperature - 1
    spread = _VARIATION * np.clip(heat, 0, 5)
    table = table * rng.lognormal(-(spread**2) / 2, spread, (SLOTS + 1, 1))
    roles = table[:, Output.ROLE : Output.ECHO]
    roles *= rng.lognormal(-(spread**2) / 2, spread, roles.shape)
    return table.clip(-2, 1.2)
