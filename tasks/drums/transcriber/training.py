"""Fitting a transcriber to takes, and scoring it on others."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from mir_eval.util import match_events

import reservoir_torch as rt
from tasks.common import console, trainers
from tasks.drums.transcriber.batches import tapped
from tasks.drums.transcriber.ears import times_of
from tasks.drums.transcriber.model import Hit, Transcriber
from tasks.drums.transcriber.takes import Take
from tasks.drums.transcriber.taps import Candidates

TOLERANCE = 0.05  # seconds

_SAME_HIT = 0.03


def _targets(take: Take, labels: Sequence[str]) -> np.ndarray:
    """Each hit belongs to the nearest onset, if that is near enough."""
    onsets = times_of(take.onsets)
    targets = np.zeros((len(onsets), len(labels)), np.float32)
    if len(onsets):
        nearest = np.searchsorted((onsets[1:] + onsets[:-1]) / 2, take.times)
        near = abs(onsets[nearest] - take.times) < _SAME_HIT
        targets[nearest[near], np.searchsorted(labels, take.labels[near])] = 1
    return targets


def statistics(
    reservoir: rt.Reservoir, delays: Sequence[int], labels: Sequence[str], takes: Sequence[Take]
) -> rt.Statistics:
    def batches() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for batch in tapped(reservoir, delays, takes):
            targets = np.concatenate([_targets(take, labels) for take in batch.takes])
            if len(targets):
                yield batch.states.flatten(1), torch.from_numpy(targets).to(device)
            advance(len(batch.takes))

    device = reservoir.drive.device
    readout = rt.Ridge(len(delays) * reservoir.size, len(labels), alpha=0, device=device)
    with console.progress("learning", len(takes)) as advance:
        return trainers.statistics(readout, batches())


def hits_of(model: Transcriber, takes: Sequence[Take], mode: str) -> Iterator[list[Hit]]:
    """Those of each take."""
    for batch in tapped(model.reservoir, model.delays[mode], takes):
        ends = np.cumsum([len(take.onsets) for take in batch.takes])
        parts = np.split(batch.states.flatten(1).numpy(force=True), ends[:-1])
        for take, rows in zip(batch.takes, parts, strict=True):
            yield model.hits(Candidates(times_of(take.onsets), take.levels, rows), mode, {})


def counts(hits: Sequence[Hit], take: Take, labels: Sequence[str]) -> np.ndarray:
    """For each label: hits matched, true hits, and hits found."""
    table = []
    for label in labels:
        true, said = take.times[take.labels == label], [h.time for h in hits if h.label == label]
        table.append((len(match_events(true, np.array(said), TOLERANCE)), len(true), len(said)))
    return np.array(table)


def f_measures(table: np.ndarray, labels: Sequence[str]) -> dict[str, float]:
    """From `counts`. The mean is over kick, snare and hi-hat, or without those over all labels."""
    rows = zip(labels, table.tolist(), strict=True)
    each = {label: 2 * matched / (true + said) for label, (matched, true, said) in rows if true}
    main = [each[label] for label in ("kick", "snare", "hihat") if label in each] or each.values()
    mean = sum(main) / len(main) if main else float("nan")
    return {"mean_f": mean} | {f"f_{label}": score for label, score in each.items()}
