import pytest

from shaftwise.errors import SignalError, UsageError
from shaftwise.machine.limits import Limit, parse_limits
from shaftwise.units import PEAK, PEAK_TO_PEAK, RMS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (0.12, Limit(0.12, None, RMS)),
        ("1e-1", Limit(0.1, None, RMS)),
        ("4.5 mm/s", Limit(4.5, "mm/s", RMS)),
        (" 4,5mm/sec RMS ", Limit(4.5, "mm/s", RMS)),
        ("2 G", Limit(2, "g", RMS)),
        ("2 g (peak)", Limit(2, "g", PEAK)),
        ("0.3 ips pk", Limit(0.3, "in/s", PEAK)),
        ("0.3 in/s 0-pk", Limit(0.3, "in/s", PEAK)),
        ("80 um", Limit(80, "um", PEAK_TO_PEAK)),
        ("80\u00a0µm p-p", Limit(80, "um", PEAK_TO_PEAK)),
        ("3 mils pk-pk", Limit(3, "mil", PEAK_TO_PEAK)),
        ("45 µm rms", Limit(45, "um", RMS)),
        ("9.8 m/s²", Limit(9.8, "m/s^2", RMS)),
        ("5 peak", Limit(5, None, PEAK)),
    ],
)
def test_limit_parse_valid(text, expected):
    assert Limit.parse(text) == expected
    assert Limit.parse(str(expected)) == expected


@pytest.mark.parametrize(
    "text", ["", "high", "0", "-1 g", "nan", "1e999", "4.5 mms", "1,200 um", True]
)
def test_limit_parse_invalid(text):
    with pytest.raises(UsageError) as caught:
        Limit.parse(text, option="danger")
    assert caught.value.code == "invalid_machine_option"
    assert caught.value.diagnostic.values["option"] == "danger"


def test_limit_convert_to_same_quantity_only():
    assert Limit.parse("1 in/s").convert_to("mm/s") == pytest.approx(25.4)
    assert Limit.parse("3").convert_to("g") == 3
    with pytest.raises(SignalError):
        Limit.parse("2 g").convert_to("mm/s")


def test_parse_limits_several_quantities():
    expected = (Limit(4.5, "mm/s"), Limit(2, "g"))
    assert parse_limits("alert", "4.5 mm/s; 2 g") == parse_limits("alert", ["4.5 mm/s", "2g"])
    assert parse_limits("alert", "4.5 mm/s|2 g") == expected


def test_parse_limits_repeated_quantity():
    with pytest.raises(UsageError) as caught:
        parse_limits("alert", ["4.5 mm/s", "0.2 in/s"])
    assert caught.value.code == "invalid_machine_option"
