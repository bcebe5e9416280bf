"""The options that describe a machine and its measuring point."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from shaftwise.options.spec import OptionSpec

type MachineKind = Literal[
    "motor", "pump", "fan", "compressor", "turbine", "gearbox", "reciprocating"
]
type BearingType = Literal["rolling", "fluid_film"]
type Support = Literal["rigid", "flexible"]
type Rotation = Literal["ccw", "cw"]

PATH_OPTIONS = ("bearing_table", "slow_roll", "plant")
"""The options that name a file. In a manifest or a plant file, the path is relative to it."""


class MachineOptions(TypedDict, total=False):
    """The machine keywords of `analyze`, `train`, `diagnose`, `evaluate` and the history.

    Every option also accepts its text, as it is typed in a flag or a manifest's cell. The fields
    of type `Any` also accept the object of that name: `Bearing`, `Limit`, `Cylinder`, `Plant`,
    and a `Recording` for `slow_roll`.
    """

    machine_kind: Annotated[
        MachineKind | None,
        OptionSpec("KIND", "motor, pump, fan, compressor, turbine, gearbox or reciprocating."),
    ]
    bearing: Annotated[
        Any,
        OptionSpec(
            "SPEC",
            "A designation, as 6205; orders, as bpfo=3.585,bpfi=5.415,bsf=2.357; or geometry, as "
            "balls=9,ball_diameter=7.94,pitch_diameter=39.04.",
            repeatable=True,
        ),
    ]
    bearing_table: Annotated[Any, OptionSpec("FILE", "A CSV file of further designations.")]
    bearing_type: Annotated[BearingType | None, OptionSpec("TYPE", "rolling or fluid_film.")]
    teeth: Annotated[
        int | str | Sequence[int] | None,
        OptionSpec("N[,M]", "Teeth of the gear on the measured shaft, then of its mate."),
    ]
    belt: Annotated[
        str | Mapping[str, float] | None,
        OptionSpec(
            "SPEC",
            "Pitch diameters and belt length in one unit, as driver=150,driven=242,length=1096. "
            "The measured shaft drives.",
        ),
    ]
    vanes: Annotated[
        int | None,
        OptionSpec("N", "Vanes or blades on the shaft; with --belt, on the driven shaft.", int),
    ]
    poles: Annotated[int | None, OptionSpec("N", "The motor's number of poles.", int)]
    line_hz: Annotated[float | None, OptionSpec("HZ", "The motor's supply frequency.", float)]
    rotor_bars: Annotated[int | None, OptionSpec("N", "The motor's number of rotor bars.", int)]
    group: Annotated[
        int | str | None, OptionSpec("G", "ISO 20816-3 group: 1 over 300 kW, 2 from 15 to 300 kW.")
    ]
    support: Annotated[
        Support | None, OptionSpec("S", "rigid or flexible; with --group, gives a zone.")
    ]
    pump_category: Annotated[
        int | str | None, OptionSpec("C", "ISO 10816-7 category: 1 critical, 2 general.")
    ]
    power_kw: Annotated[
        float | None, OptionSpec("KW", "Rated power; selects a pump's zones or the group.", float)
    ]
    alert: Annotated[
        Any,
        OptionSpec(
            "LIMIT",
            "The alert limit, as '4.5 mm/s' or '80 um'. A bare number is an RMS in the "
            "recording's unit.",
            repeatable=True,
        ),
    ]
    danger: Annotated[
        Any, OptionSpec("LIMIT", "The danger limit, as for --alert.", repeatable=True)
    ]
    probe_angles: Annotated[
        str | Sequence[float] | None,
        OptionSpec(
            "A,B", "From the driver: 0,90 (anticlockwise from the right) or 45R,45L (from the top)."
        ),
    ]
    rotation: Annotated[Rotation | None, OptionSpec("WAY", "ccw or cw, seen from the driver.")]
    slow_roll: Annotated[
        Any, OptionSpec("FILE", "A slow-roll recording of the probes, whose runout is subtracted.")
    ]
    tdc: Annotated[
        float | None, OptionSpec("DEGREES", "Top dead centre's angle after the tacho pulse.", float)
    ]
    cycle_revs: Annotated[
        int | None, OptionSpec("N", "Revolutions per cycle: 2 for a four-stroke engine.", int)
    ]
    cylinder: Annotated[
        Any,
        OptionSpec(
            "SPEC",
            "Cylinder geometry, as bore_mm=250,stroke_mm=200,connecting_rod_mm=500,"
            "piston_rod_mm=50,mass_kg=120.",
        ),
    ]
    plant: Annotated[
        Any, OptionSpec("FILE", "A plant.toml that describes each machine and its points.")
    ]
