"""The serial port that the Dynamixel and Feetech SDKs are given in place of their own."""

import contextlib
import select
import termios
import time
from collections.abc import Iterator, Sequence

import serial

from rtctl_safety.errors import InputError, RunError

BITS_PER_BYTE = 10
MOST_BYTES = 8192  # for one question, so that a flood cannot hold the host


class Port:
    """The SDKs' own ports spin for 34 to 50 ms of the wall clock on a lost reply, which would freeze a real-time core.

    The methods in camel case are those that the SDKs call.
    """

    def __init__(self, name: str, baudrate: int, patience: float) -> None:
        try:
            self.ser = serial.Serial(name, baudrate, timeout=0, write_timeout=patience, exclusive=True)
        except (OSError, ValueError) as error:
            raise InputError(f"driver.port: {error}") from None
        with contextlib.suppress(ValueError):  # not every port has it
            self.ser.set_low_latency_mode(True)  # or an FTDI adapter, such as the U2D2, keeps replies for 16 ms
        self.is_using = False
        self.expect(0.0)

    def expect(self, seconds: float) -> None:
        """Wait for replies until this long from now."""
        self.deadline, self._allowance, self.is_over = time.monotonic() + seconds, MOST_BYTES, False

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        self.is_using = False  # an exception leaves it set, and the SDK would then send no stop
        try:
            yield
        except (OSError, termios.error) as error:
            raise RunError(f"the port {self.ser.port} failed: {error.args[-1]}") from error

    def close(self) -> None:
        self.ser.close()

    def getBaudRate(self) -> int:
        return self.ser.baudrate

    def clearPort(self) -> None:
        self.ser.reset_input_buffer()

    def writePort(self, packet: Sequence[int]) -> int | None:
        return self.ser.write(bytes(packet))

    def setPacketTimeout(self, length: int) -> None:
        """`expect` sets the deadline, whatever the length."""

    def setPacketTimeoutMillis(self, milliseconds: float) -> None:
        self.expect(milliseconds / 1000)

    def readPort(self, length: int) -> bytes:
        if length <= 0:  # the SDK's buffer for a broadcast ping is full
            self.is_over = True
            return b""
        left = max(0.0, self.deadline - time.monotonic())
        self.is_over = self._allowance <= 0 or not select.select([self.ser], [], [], left)[0]
        data = b"" if self.is_over else self.ser.read(length)
        self._allowance -= len(data)
        return data

    def isPacketTimeout(self) -> bool:
        return self.is_over
