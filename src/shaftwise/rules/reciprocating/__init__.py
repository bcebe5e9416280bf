"""The rules for reciprocating machines, in crank angle."""

from shaftwise.rules.reciprocating.crank_angle import evaluate_crank_angle
from shaftwise.rules.rule import Rule

RULES: tuple[Rule, ...] = (
    Rule(
        ("knock", "valve_leak", "cycle_change"),
        evaluate_crank_angle,
        applies_to=lambda machine: machine.is_reciprocating,
    ),
)
