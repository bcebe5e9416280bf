"""Time every feature beside its peer, and print a Markdown table.

python benchmarks/speed.py                          every speed_<area>.py
python benchmarks/speed.py fleet rotor -k orbit     some areas, and some of their features
"""

import argparse
import importlib
import time
from pathlib import Path

from timing import Case, Timing, measure_case

AREAS = sorted(
    path.stem.removeprefix("speed_") for path in Path(__file__).parent.glob("speed_*.py")
)
HEADER = (
    "| Feature | Size | shaftwise | Peer | Peer's time | Times as fast | Peak memory |\n"
    "|---|---|--:|---|--:|--:|--:|"
)


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def format_row(case: Case, timing: Timing) -> str:
    cells = [
        case.feature,
        case.size,
        format_duration(timing.ours_s),
        case.peer_name or "",
        "",
        "",
        "",
    ]
    if timing.peer_s is not None:
        cells[4:6] = format_duration(timing.peer_s), f"{timing.peer_s / timing.ours_s:.2f}"
    if timing.peak_mb is not None:
        cells[6] = f"{timing.peak_mb:.{0 if timing.peak_mb >= 10 else 1}f} MB"
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("areas", nargs="*", help=f"any of: {', '.join(AREAS)}")
    parser.add_argument("-k", default="", metavar="TEXT", help="only features or sizes with this")
    parser.add_argument(
        "--cpu", action="store_true", help="time calls by CPU time, for a busy machine"
    )
    options = parser.parse_args()
    if unknown := set(options.areas) - set(AREAS):
        parser.error(f"no area {', '.join(unknown)}; choose from {', '.join(AREAS)}")
    clock = time.process_time if options.cpu else time.perf_counter
    for area in options.areas or AREAS:
        print(f"\n### {area}\n\n{HEADER}", flush=True)
        for case in importlib.import_module(f"speed_{area}").generate_cases():
            if options.k.lower() in f"{case.feature} {case.size}".lower():
                print(format_row(case, measure_case(case, clock)), flush=True)


if __name__ == "__main__":
    main()
