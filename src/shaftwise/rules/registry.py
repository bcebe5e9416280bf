"""Every fault rule. Each family lists its own in its package."""

from shaftwise.rules import bearings, drive_train, reciprocating, rotor
from shaftwise.rules.rule import Rule

RULES: tuple[Rule, ...] = (
    *bearings.RULES,
    *rotor.RULES,
    *drive_train.RULES,
    *reciprocating.RULES,
)
