"""The rules for gears, belts, motors and impellers."""

from shaftwise.rules.bearings.messages import UNASSIGNED_IMPACTS
from shaftwise.rules.drive_train import belts, gears, motors, pumps
from shaftwise.rules.rule import Rule, require_revolutions

_REQUIREMENTS = (require_revolutions(8),)
_BEARING_FAULTS = ("outer_race", "inner_race", "ball", "cage", "bearing")

RULES: tuple[Rule, ...] = (
    Rule(
        ("gear_tooth",),
        gears.evaluate_gear_teeth,
        (gears.require_teeth, *_REQUIREMENTS),
        # A piston's valves and reversals are impacts at one angle too.
        applies_to=lambda machine: gears.has_gears(machine) and not machine.is_reciprocating,
        explained_codes=(UNASSIGNED_IMPACTS.code,),
    ),
    Rule(
        ("gear_wear", "gear_eccentricity"),
        gears.evaluate_gear_meshes,
        (gears.require_teeth, *_REQUIREMENTS),
        applies_to=lambda machine: gears.has_gears(machine) and not machine.is_reciprocating,
        superseded_by=("gear_tooth",),
    ),
    Rule((), gears.evaluate_undeclared_mesh, applies_to=gears.may_have_gears),
    Rule(
        ("belt",),
        belts.evaluate_belts,
        _REQUIREMENTS,
        applies_to=lambda machine: bool(machine.drive_train.belts),
    ),
    Rule(
        ("unbalance",),
        belts.evaluate_other_shafts,
        _REQUIREMENTS,
        # A crankshaft's inertia forces at 1x are inherent.
        applies_to=lambda machine: (
            len(machine.drive_train.shafts) > 1 and not machine.is_reciprocating
        ),
    ),
    Rule(("stator",), motors.evaluate_stator, _REQUIREMENTS, applies_to=motors.has_motor),
    Rule(
        ("rotor_bar",),
        motors.evaluate_rotor_bars,
        _REQUIREMENTS,
        applies_to=motors.has_motor,
    ),
    Rule(("vane_pass",), pumps.evaluate_vane_pass, _REQUIREMENTS, applies_to=pumps.has_vanes),
    Rule(
        ("cavitation",),
        pumps.evaluate_cavitation,
        _REQUIREMENTS,
        applies_to=lambda machine: machine.machine_kind == "pump",
        superseded_by=(*_BEARING_FAULTS, "gear_tooth"),
    ),
)
