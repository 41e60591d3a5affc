"""From cells to comparisons: ours against the fastest peer at each job and size."""

from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.peers.cell import OK, Cell
from benchmarks.peers.entrants import OURS
from benchmarks.peers.jobs import JOBS


class Comparison(NamedTuple):
    ours: Cell
    peers: list[Cell]  # those that count, the fastest first

    @property
    def peer(self) -> Cell | None:
        return self.peers[0] if self.peers else None

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours."""
        return self._ratio(self.peers)

    @property
    def float64_ratio(self) -> float | None:
        """The same among the peers that solve in float64, as we do."""
        return self._ratio(
            [peer for peer in self.peers if not peer.precision.endswith("/ float32")]
        )

    @property
    def gram_share(self) -> float | None:
        ours = self.ours
        return ours.gram_seconds / ours.seconds if ours.gram_seconds and ours.seconds else None

    def _ratio(self, peers: list[Cell]) -> float | None:
        if self.ours.status == OK and self.ours.seconds and peers and peers[0].seconds:
            return peers[0].seconds / self.ours.seconds
        return None


def times(ratio: float) -> str:
    """A ratio to about two figures."""
    return f"{ratio:.{(ratio < 9.95) + (ratio < 0.995)}f}"


def compare(cells: Sequence[Cell]) -> list[Comparison]:
    def rivals(ours: Cell) -> list[Cell]:
        row = JOBS[ours.job].same_as or ours.job, ours.units, OK
        found = [c for c in cells if c.entrant != OURS and (c.job, c.units, c.status) == row]
        return sorted(found, key=lambda cell: cell.seconds or 0)

    return [Comparison(cell, rivals(cell)) for cell in cells if cell.entrant == OURS]
