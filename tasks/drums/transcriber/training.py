"""Fitting a transcriber to takes, and scoring it on others."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from mir_eval.util import match_events

import reservoir_torch as rt
from tasks.common import console, trainers
from tasks.drums.transcriber.model import Hit, Transcriber
from tasks.drums.transcriber.takes import Take
from tasks.drums.transcriber.taps import Candidates, Taps

TOLERANCE = 0.05  # seconds

_SAME_HIT = 0.03
_ROWS_AT_ONCE = 2048


def _candidates(reservoir: rt.Reservoir, delays: Sequence[int], take: Take) -> Iterator[Candidates]:
    taps = Taps(reservoir, delays)
    return (found for heard in take.heard for found in taps(heard))


def _targets(onsets: np.ndarray, take: Take, labels: Sequence[str]) -> torch.Tensor:
    """Each hit belongs to the nearest onset, if that is near enough."""
    nearest = np.searchsorted((onsets[1:] + onsets[:-1]) / 2, take.times)
    near = abs(onsets[nearest] - take.times) < _SAME_HIT
    targets = np.zeros((len(onsets), len(labels)), np.float32)
    targets[nearest[near], np.searchsorted(labels, take.labels[near])] = 1
    return torch.from_numpy(targets)


def statistics(
    reservoir: rt.Reservoir, delays: Sequence[int], labels: Sequence[str], takes: Sequence[Take]
) -> rt.Statistics:
    def batches() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        rows, targets = list[np.ndarray](), list[torch.Tensor]()
        for number, take in enumerate(takes, 1):
            if parts := list(_candidates(reservoir, delays, take)):
                rows += [part.rows for part in parts]
                targets.append(_targets(np.concatenate([p.times for p in parts]), take, labels))
            if rows and (sum(map(len, rows)) >= _ROWS_AT_ONCE or number == len(takes)):
                yield torch.from_numpy(np.vstack(rows)).to(device), torch.cat(targets).to(device)
                rows, targets = [], []
            advance(1)

    device = reservoir.drive.device
    readout = rt.Ridge(len(delays) * reservoir.size, len(labels), alpha=0, device=device)
    with console.progress("learning", len(takes)) as advance:
        return trainers.statistics(readout, batches())


def hits_of(model: Transcriber, take: Take, mode: str) -> list[Hit]:
    latest: dict[int, float] = {}
    found = _candidates(model.reservoir, model.delays[mode], take)
    return [hit for candidates in found for hit in model.hits(candidates, mode, latest)]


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
