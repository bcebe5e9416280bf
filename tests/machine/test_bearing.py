import pytest
from hypothesis import given
from hypothesis import strategies as st

import shaftwise as sw
from shaftwise.errors import UsageError
from shaftwise.machine.bearing_spec import parse_bearings
from shaftwise.machine.bearing_table import look_up_bearing

ORDERS = "bpfo=3.585,bpfi=5.415,bsf=2.357"


def test_from_geometry_matches_published_orders():
    bearing = sw.Bearing.from_geometry(balls=9, ball_diameter=0.3126, pitch_diameter=1.537)
    expected = {"outer_race": 3.5848, "inner_race": 5.4152, "ball": 4.7135, "cage": 0.39828}
    assert bearing.defect_orders == pytest.approx(expected, abs=5e-4)


@given(st.integers(6, 30), st.floats(0.3, 0.95), st.floats(0, 45))
def test_parse_round_trip(balls, fill_fraction, contact_angle_deg):
    bearing = sw.Bearing.from_geometry(
        balls=balls,
        ball_diameter=fill_fraction * 3 / balls,
        pitch_diameter=1,
        contact_angle_deg=contact_angle_deg,
    )
    assert bearing.bpfo + bearing.bpfi == pytest.approx(balls, abs=1e-3)
    assert sw.Bearing.parse(str(bearing)) == bearing
    assert [one.geometry for one in parse_bearings(str(bearing))] == [bearing]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("bpfo=107.4,bpfi=162.2,bsf=70.6", "bearing_orders_invalid"),
        ("107.4,162.2,70.6", "bearing_orders_invalid"),
        ("bpfo=5.415,bpfi=3.585", "bearing_orders_swapped"),
        ("bpfo=3.585,bpfi=5.415,bsf=4.714", "bearing_bsf_too_high"),
        ("bpfo=3.585,bpfi=5.415,bsf=0.4", "bearing_bsf_too_low"),
        ("bpfo=3.585,bpfi=5.415,ftf=11.9", "bearing_ftf_inconsistent"),
        ("balls=9,ball_diameter=7.94,pitch_diameter=1.537", "bearing_elements_overlap"),
        ("balls=8.5,ball_diameter=7.94,pitch_diameter=39", "bearing_geometry_invalid"),
        ("bpfo=3.585", "bearing_invalid"),
        ("bpfo=3,585,bpfi=5,415", "bearing_invalid"),
        ("3.585", "bearing_invalid"),
        ("rolling", "bearing_invalid"),
    ],
)
def test_parse_bearings_invalid(text, code):
    with pytest.raises(UsageError) as raised:
        parse_bearings(text)
    assert raised.value.code == code


@pytest.mark.parametrize(
    "value",
    [
        "6205|6206",
        "6205, 6206",
        "6205;6206",
        "6205 6206",
        "6205/6206",
        "SKF 6205-2RS/C3 + 6206ZZ",
        "62052RS,6206.0",
        [6205, 6206, "6205"],
        f"{ORDERS}|6206",
        f"{ORDERS};bpfo=3.62,bpfi=5.38",
        [{"balls": 9, "ball_diameter": 7.94, "pitch_diameter": 39.04}, (3.62, 5.38)],
    ],
)
def test_parse_bearings_several(value):
    orders = [bearing.geometry.bpfo for bearing in parse_bearings(value)]
    assert orders == pytest.approx([3.585, 3.62], abs=1e-3)


@pytest.mark.parametrize("designation", ["6309", "NU 205", "62052", "6205 ETN9", "S6205"])
def test_parse_bearings_unknown_designation(designation):
    (bearing,) = parse_bearings(designation)
    assert (bearing.name, bearing.geometry, bearing.defect_orders) == (designation, None, {})


def test_parse_bearings_shaft_ratio():
    (bearing,) = parse_bearings(ORDERS, shaft_ratio=0.5)
    assert bearing.defect_orders["ball"] == pytest.approx(2.357)


@pytest.mark.parametrize(
    "content",
    [
        b"designation,bpfo,bpfi\n6205,3.62,5.38\nNU 310,3.62,5.38\n",
        b"\xef\xbb\xbfDesignation;BPFO;BPFI;Note\r\n6205;3,62;5,38;\xe4\r\nnu310;3,62;5,38\r\n;;;\r\n",
        b"designation,balls,ball diameter,pitch diameter\n6205,9,9,46\nNU-310,9,9,46\n",
    ],
)
def test_look_up_bearing_user_table(tmp_path, content):
    path = tmp_path / "bearings.csv"
    path.write_bytes(content)
    orders = [
        look_up_bearing(designation, bearing_table=path).bpfo
        for designation in ("NU310", "6205-2Z", "6204")
    ]
    assert orders == pytest.approx([3.62, 3.62, 3.0925], abs=1e-3)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (None, "bearing_table_unreadable"),
        ("", "bearing_table_columns"),
        ("designation,bore\n6205,25\n", "bearing_table_columns"),
        ("designation,bpfo,bpfi\n6205,5.4,3.6\n", "bearing_table_row"),
        ("designation,bpfo,bpfi\n6205,3.6,5.4\n6205,3.5,5.5\n", "bearing_table_row"),
    ],
)
def test_look_up_bearing_invalid_table(tmp_path, content, code):
    path = tmp_path / "bearings.csv"
    if content is not None:
        path.write_text(content)
    with pytest.raises(UsageError) as raised:
        look_up_bearing("6205", bearing_table=path)
    assert raised.value.code == code
