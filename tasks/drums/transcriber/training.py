"""Fitting a transcriber to takes, and scoring it on others."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from mir_eval.util import match_events

import reservoir_torch as rt
from tasks.common import console
from tasks.common.trainers import Trainer
from tasks.drums.transcriber.annotations import Truth
from tasks.drums.transcriber.batches import tapped
from tasks.drums.transcriber.model import Hit, Transcriber
from tasks.drums.transcriber.takes import AnnotatedTake
from tasks.drums.transcriber.taps import Candidates
from tasks.drums.transcriber.targets import OutputLayout

TOLERANCE = 0.05  # seconds


def statistics(
    reservoir: rt.Reservoir,
    delays: Sequence[int],
    labels: Sequence[str],
    takes: Sequence[AnnotatedTake],
    trainer: Trainer,
) -> rt.Statistics:
    def batches() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for batch in tapped(reservoir, delays, takes, with_frames=False):
            if len(batch.rows):
                pairs = zip(batch.onsets, batch.takes, strict=True)
                targets = [outputs.targets(onsets.times, take.truth) for onsets, take in pairs]
                yield batch.rows, torch.from_numpy(np.concatenate(targets)).to(device)
            advance(len(batch.takes))

    device = reservoir.drive.device
    outputs = OutputLayout(labels)
    readout = rt.Ridge(len(delays) * reservoir.size, len(labels), alpha=0, device=device)
    with console.progress("learning", len(takes)) as advance:
        return trainer.statistics(readout, batches())


def hits_of(model: Transcriber, takes: Sequence[AnnotatedTake], mode: str) -> Iterator[list[Hit]]:
    """Those of each take."""
    for batch in tapped(model.reservoir, model.delays[mode], takes, bool(model.hidden)):
        ends = np.cumsum([len(onsets.frames) for onsets in batch.onsets])
        parts = np.split(batch.rows.numpy(force=True), ends[:-1])
        for onsets, rows in zip(batch.onsets, parts, strict=True):
            yield model.hits(Candidates(onsets, rows), model.initial_state(mode))


def counts(hits: Sequence[Hit], truth: Truth, labels: Sequence[str]) -> np.ndarray:
    """For each label: hits matched, true hits, and hits found."""
    table = []
    for label in labels:
        true = truth.times[truth.labels == label]
        found = [hit.time for hit in hits if hit.label == label]
        table.append((len(match_events(true, np.array(found), TOLERANCE)), len(true), len(found)))
    return np.array(table)


def f_measures(table: np.ndarray, labels: Sequence[str]) -> dict[str, float]:
    """From `counts`. The mean is over kick, snare and hi-hat, or without those over all labels."""
    rows = zip(labels, table.tolist(), strict=True)
    each = {label: 2 * matched / (true + found) for label, (matched, true, found) in rows if true}
    main = [each[label] for label in ("kick", "snare", "hihat") if label in each] or each.values()
    mean = sum(main) / len(main) if main else float("nan")
    return {"mean_f": mean} | {f"f_{label}": score for label, score in each.items()}
