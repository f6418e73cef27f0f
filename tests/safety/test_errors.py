import pytest

from rtctl_safety.errors import InputError, RunError, about


def test_places_are_named_from_the_outside_in():
    with pytest.raises(InputError, match=r"^arm\.toml: line 3: too fast$"), about("arm.toml"), about("line 3"):
        raise InputError("too fast")


def test_a_fault_is_not_taken_for_bad_input():
    with pytest.raises(RunError, match=r"^tripped$"), about("arm.toml"):
        raise RunError("tripped")
