"""Rolling-bearing rules: local defects, and inadequate lubrication."""

from shaftwise.machine.description import Machine
from shaftwise.rules.bearings.defects import (
    ELEMENT_FAULTS,
    evaluate_element_defects,
    evaluate_other_defects,
)
from shaftwise.rules.bearings.lubrication import evaluate_lubrication
from shaftwise.rules.rule import Rule, require_speed

DEFECT_FAULTS = (*ELEMENT_FAULTS, "cage", "bearing")


def _may_have_rolling_bearings(machine: Machine) -> bool:
    # Piston machines usually have plain bearings, and their valves impact in normal operation.
    if machine.bearing_type is None:
        return not machine.is_reciprocating
    return machine.bearing_type == "rolling"


RULES: tuple[Rule, ...] = (
    Rule(
        faults=ELEMENT_FAULTS,
        evaluate=evaluate_element_defects,
        requires=(require_speed,),
        applies_to=_may_have_rolling_bearings,
    ),
    Rule(
        faults=("cage", "bearing"),
        evaluate=evaluate_other_defects,
        requires=(require_speed,),
        applies_to=_may_have_rolling_bearings,
        superseded_by=("gear_tooth", "knock"),
    ),
    Rule(
        faults=("lubrication",),
        evaluate=evaluate_lubrication,
        requires=(require_speed,),
        applies_to=lambda machine: (
            machine.bearing_type != "fluid_film" and not machine.is_reciprocating
        ),
        superseded_by=(*DEFECT_FAULTS, "cavitation", "gear_tooth", "gear_wear"),
    ),
)
