"""Rules for rotor faults. They read displacement at the shaft, or velocity on the casing."""

from shaftwise.rules.rotor.contact import detect_contact
from shaftwise.rules.rotor.fluid_excitation import detect_fluid_excitation
from shaftwise.rules.rotor.instability import detect_fluid_instability
from shaftwise.rules.rotor.misalignment import detect_misalignment
from shaftwise.rules.rotor.patterns import create_rule
from shaftwise.rules.rotor.unbalance import detect_unbalance
from shaftwise.rules.rule import Rule

RULES: tuple[Rule, ...] = (
    create_rule(
        ("unbalance",), detect_unbalance, superseded_by=("misalignment", "rub", "rotor_bar")
    ),
    create_rule(("misalignment",), detect_misalignment, superseded_by=("rotor_bar",)),
    create_rule(("rub", "looseness"), detect_contact, superseded_by=("rotor_bar", "gear_tooth")),
    create_rule(
        ("oil_whirl", "oil_whip", "subsynchronous"),
        detect_fluid_instability,
        superseded_by=("gear_tooth",),
    ),
    create_rule(("fluid_excitation",), detect_fluid_excitation),
)
