"""Race reservoir_torch against other reservoir libraries on the CPU (Linux or macOS)."""

import argparse
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from benchmarks.peers import chart, report
from benchmarks.peers.adapter import LINKS
from benchmarks.peers.entrants import ENTRANTS, OUTRUN
from benchmarks.peers.jobs import JOBS
from benchmarks.peers.measure import Limits
from benchmarks.peers.race import race, rows
from benchmarks.peers.summary import compare


def _among(known: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return text.split(",")

    return names


def sizes(text: str) -> list[int]:
    found = [int(part) for part in text.split(",")]
    if min(found) < LINKS:
        raise argparse.ArgumentTypeError(f"{LINKS} links a unit need at least {LINKS} units")
    return found


def main(arguments: Sequence[str] | None = None) -> None:
    names = [entrant.name for entrant in ENTRANTS]
    usual = [name for name in names if name not in OUTRUN]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("--jobs", type=_among(JOBS), default=list(JOBS), help=",".join(JOBS))
    add("--sizes", type=sizes, help="units, such as 400,1000 (default: each job's own)")
    add("--entrants", type=_among(names), default=usual, help=",".join(names))
    add("--quick", action="store_true", help="100 units and short data: a check, not a result")
    add("--limit", type=float, default=12, help="seconds allowed for one call (default 12)")
    add("--budget", type=float, default=0.5, help="seconds of repeats for a cell (default 0.5)")
    add("--out", type=Path, default=Path("outputs/peers"), help="default: outputs/peers")
    options = parser.parse_args(arguments)
    if not (0 < options.limit < 1e6 and 0 <= options.budget < 1e6):
        parser.error("--limit must be a positive number of seconds, and --budget not negative")
    budget = 0.02 if options.quick else options.budget

    entrants = [entrant for entrant in ENTRANTS if entrant.name in options.entrants]
    if options.quick:  # leave out what is slow to compile
        entrants = [entrant for entrant in entrants if entrant.patience == 1]
    wanted = rows(options.jobs, options.sizes or ([100] if options.quick else None), options.quick)
    limits = Limits(2 * options.limit, options.limit, options.limit, budget)
    options.out.mkdir(parents=True, exist_ok=True)
    cells = []
    with (options.out / "log.txt").open("w") as log:
        for cell in race(entrants, wanted, limits, log):
            print(
                f"{cell.entrant:24}{cell.job:13}{cell.units:6}  {report.outcome(cell)}", flush=True
            )
            cells.append(cell)
            report.write_csv(cells, options.out / "results.csv")  # kept if the run is cut short
    summary = report.markdown(cells, entrants)
    (options.out / "summary.md").write_text(summary)
    chart.draw(compare(cells), report.hardware(), options.out / "ratios.png")
    print(f"\n{summary}\nWritten to {options.out}")


if __name__ == "__main__":
    main()
