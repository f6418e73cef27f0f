import math
import os
import time
from pathlib import Path

import pytest

import rtctl
from rtctl import InputError
from rtctl_drivers.sensors.serial_line import SerialLine, parse_line

CONFIGS = Path(__file__).parents[3] / "configs" / "sensors"


def connect(board, line=b"1,2\r\n", **settings):
    board.line = line
    return SerialLine({"port": board.port, "baudrate": 115200} | settings, ["stop", "force"], Path())


def read_after(board, sensor, *pieces):
    """What the first read makes of these bytes, which come once it has begun."""
    board.fall_silent()
    pieces, read = list(pieces), sensor._port.read

    def trickle(size):
        if not sensor._port.in_waiting:
            os.write(board.master, pieces.pop(0))
        return read(size)

    sensor._port.read = trickle
    return sensor.read()[1]


@pytest.mark.parametrize("line", [b"1,-2.5", b" 1 , -2.5 ", b"1\t-2.5", b"+1.;-25E-1;", b"1.0  -2.50,"])
def test_the_usual_ways_to_print_two_numbers(line):
    assert parse_line(line, 2) == [1, -2.5]


@pytest.mark.parametrize(
    "line", [b"", b"1", b"1,2,3", b"1,,2", b"1,5;2,5", b"1,2 kg", b"1_0,2", b"1,\xff2", b"1,-", b"1,ovf"]
)
def test_anything_else_is_no_reading(line):
    assert parse_line(line, 2) is None


def test_nan_stays_nan():
    assert math.isnan(parse_line(b"nan", 1)[0])


def test_a_line_is_scaled_and_stamped(board):
    sensor, before = connect(board, scale={"force": 10}, offset={"force": -1}), time.monotonic()
    stamp, values = sensor.read()
    assert values == [1, 19] and before <= stamp <= time.monotonic()


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_old_lines_a_cut_line_and_rubbish_are_passed_over(board, end):
    sensor = connect(board)
    board.fall_silent()
    os.write(board.master, b"7,7\n7,7\n")
    pieces = b"95,3" + end, b"booting" + end, b"x" * 3000, b"8,8" + end, b"0,4", b"2" + end
    assert read_after(board, sensor, *pieces) == [0, 42]


def test_an_unplugged_board_is_lost(board):
    sensor = connect(board)
    sensor.read()
    board.unplug()
    with pytest.raises(OSError):
        while True:
            sensor.read()


@pytest.mark.parametrize(
    ("line", "settings", "words"),
    [
        (b"1,2,3\n", {"timeout_s": 0.3}, "each of the 2 channels in 0.3 s"),
        (b"1,2\n", {"scale": {"weight": 2.0}}, "scale.weight is not one of the channels: stop, force"),
        (b"1,2\n", {"baud": 9600}, "did you mean baudrate"),
    ],
)
def test_a_board_or_settings_that_do_not_fit_are_refused(board, line, settings, words):
    with pytest.raises(InputError, match=words):
        connect(board, line, **settings)


def test_a_missing_port_is_bad_input(board, tmp_path):
    with pytest.raises(InputError, match=r"settings\.port: .*no-port"):
        connect(board, port=str(tmp_path / "no-port"))


@pytest.mark.parametrize("name", ["serial.toml", "lsl.toml"])
def test_the_examples_pass_the_check_without_opening_anything(name):
    assert rtctl.check(CONFIGS / name)
