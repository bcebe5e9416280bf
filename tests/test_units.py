import pytest
from scipy import constants

from shaftwise.errors import SignalError
from shaftwise.units import get_conversion_factor, normalize_unit

SPELLINGS = {
    "g": ["G", "g's", "G-s", "g pk", "(g)"],
    "m/s^2": [
        "m/s2",
        "m/s²",
        "m/s²".encode("cp1252").decode("cp1251"),
        "M/S/S",
        "m/sec^2",
        "m s-2",
        "m·s⁻²",
        "m/s**2",
        "meters/sec2",
    ],
    "mm/s": ["mm/sec", "MM/S", "mm s-1", "mm/s RMS", "millimetres per second"],
    "in/s": ["ips", "IPS", "in/sec", "inches/second"],
    "um": ["µm", "μm", "microns", "micrometer", "µm p-p"],
    "mil": ["mils", "Mils pp", "thou"],
    "V": ["v", "Volt", "volts"],
    "mV": ["mv", "millivolts"],
}


@pytest.mark.parametrize("unit", SPELLINGS)
def test_normalize_unit_spellings(unit):
    assert {normalize_unit(spelling) for spelling in SPELLINGS[unit]} == {unit}


def test_get_conversion_factor_agrees_with_scipy():
    assert get_conversion_factor("g", "m/s^2") == constants.g
    assert get_conversion_factor("in/s", "mm/s") == pytest.approx(constants.inch / constants.milli)
    assert get_conversion_factor("mil", "um") == pytest.approx(constants.mil / constants.micro)
    assert get_conversion_factor("psi", "bar") == pytest.approx(constants.psi / constants.bar)
    assert [normalize_unit(unit) for unit in ("mPa rms", "[mPa]", "MPa pk")] == [
        "mPa",
        "mPa",
        "MPa",
    ]
    assert get_conversion_factor("MPa", "mPa") == pytest.approx(constants.mega / constants.milli)
    with pytest.raises(SignalError, match="acceleration in g cannot be converted to velocity"):
        get_conversion_factor("g", "mm/s")
