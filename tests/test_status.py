import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaftwise.diagnostics import Message
from shaftwise.status import decide_status

IMPACTS = [None, "incomplete", "uncertain", "stopped", "bad_data"]


def create_diagnostics(impacts):
    return [Message("code", "Text.", impact)() for impact in impacts]


@pytest.mark.parametrize(
    ("severities", "impacts", "passed", "expected"),
    [
        ([], [None], True, "healthy"),
        ([], [], False, "incomplete"),
        ([], [], None, "done"),
        ([], ["incomplete"], True, "incomplete"),
        ([], ["incomplete", "uncertain"], True, "uncertain"),
        ([], ["uncertain", "stopped"], False, "stopped"),
        ([], ["stopped", "bad_data"], False, "bad_data"),
        ([0.0], ["bad_data"], True, "attention"),
        ([0.2, 1.0], [], True, "danger"),
    ],
)
def test_decide_status_precedence(severities, impacts, passed, expected):
    assert decide_status(severities, create_diagnostics(impacts), passed=passed) == expected


@given(
    st.lists(st.floats(0, 5), max_size=1),
    st.lists(st.sampled_from(IMPACTS), max_size=2),
    st.sampled_from([True, False, None]),
)
def test_decide_status_healthy_needs_evidence(severities, impacts, passed):
    status = decide_status(severities, create_diagnostics(impacts), passed=passed)
    assert (status == "healthy") == bool(passed and not severities and not any(impacts))
