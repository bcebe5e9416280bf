"""The arguments that several commands share, apart from the option groups."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Inputs = Annotated[
    list[Path], Argument(metavar="INPUT...", help="Recordings, directories, or manifests.")
]
Baseline = Annotated[
    Path | None, Option("--baseline", metavar="FILE", help="A healthy recording of the same point.")
]
Healthy = Annotated[
    str | None,
    Option("--healthy", metavar="LABEL", help="The healthy class, if not 'normal' or 'healthy'."),
]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="Seed for all random numbers.")]
Device = Annotated[
    str, Option("--device", metavar="NAME", help="Where torch methods train: cpu, cuda, mps.")
]
Resume = Annotated[
    bool, Option("--resume", help="Process only the inputs that --out lacks or that have changed.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document instead of the table.")]
Out = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Write a .csv or .parquet table.")
]
Report = Annotated[
    Path | None, Option("--report", metavar="FILE", help="Write a self-contained .html report.")
]
OutDir = Annotated[Path, Option("--out-dir", metavar="DIR", help="The output directory.")]
