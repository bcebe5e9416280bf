"""`shaftwise simulate`: recordings with known truth, and their manifest."""

from typing import Annotated, Literal

from typer import Argument, Option

from shaftwise.cli import options

Kind = Annotated[
    Literal["compressor", "rotor", "bearing", "gearbox", "lorenz", "plant"],
    Argument(
        metavar="KIND",
        help="compressor, rotor, bearing, gearbox, lorenz, or plant: a weekly route over three "
        "machines, of which one develops a bearing defect.",
    ),
]
Count = Annotated[
    int | None,
    Option(
        "--count", metavar="N", min=1, help="Recordings per class and condition; for plant, visits."
    ),
]


def simulate(
    kind: Kind,
    output_directory: options.OutDir,
    count: Count = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Write simulated recordings with known truth, and their manifest.

    The files are TDMS, which stores each channel's name, unit and rate, and the speed.

    \b
    Example:
      shaftwise simulate bearing --out-dir bearings
      shaftwise analyze bearings/manifest.csv
    """
    from shaftwise.cli.terminal import print_json, print_stdout
    from shaftwise.simulate import export

    parameters = {} if count is None else {"count": count}
    manifest_path, rows = export.write_dataset(kind, output_directory, seed=seed, **parameters)
    if as_json:
        print_json({"manifest": str(manifest_path), "recordings": rows})
    else:
        print_stdout(f"Wrote {len(rows)} simulated recordings, listed in {manifest_path}")
