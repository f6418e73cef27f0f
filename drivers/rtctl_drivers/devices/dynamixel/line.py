"""Sync reads and writes through the SDK's packet layer. Its group classes give 0 for a failed read, and drop alerts."""

import contextlib
import select
import termios
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import serial
from dynamixel_sdk import COMM_SUCCESS, PortHandler, Protocol2PacketHandler
from dynamixel_sdk.protocol2_packet_handler import ERRBIT_ALERT, PKT_ERROR, PKT_ID, PKT_LENGTH_L

from rtctl_drivers.devices.dynamixel.table import Item
from rtctl_safety.errors import InputError, RunError

STATUS_OVERHEAD = 4  # instruction, error and CRC, which a packet's length counts
MOST_BYTES = 8192  # for one question, so that a flood cannot hold the host


class Status(NamedTuple):
    data: bytes
    alert: bool  # the servo has a hardware error


class Port(PortHandler):  # type: ignore[misc]
    """The SDK's own spins for 34 ms of the wall clock on a lost reply, which would freeze a real-time core."""

    def __init__(self, name: str, baudrate: int, patience: float) -> None:
        super().__init__(name)
        self.baudrate = baudrate
        self.ser = serial.Serial(name, baudrate, timeout=0, write_timeout=patience, exclusive=True)
        with contextlib.suppress(ValueError):  # not every port has it
            self.ser.set_low_latency_mode(True)  # or an FTDI adapter, such as the U2D2, keeps replies for 16 ms
        self.expect(0.0)

    def expect(self, seconds: float) -> None:
        self._deadline, self._allowance, self.is_over = time.monotonic() + seconds, MOST_BYTES, False

    def setPacketTimeoutMillis(self, milliseconds: float) -> None:
        self.expect(milliseconds / 1000)

    def readPort(self, length: int) -> bytes:
        if length <= 0:  # the SDK's buffer for a broadcast ping is full
            self.is_over = True
            return b""
        left = max(0.0, self._deadline - time.monotonic())
        self.is_over = self._allowance <= 0 or not select.select([self.ser], [], [], left)[0]
        data: bytes = b"" if self.is_over else self.ser.read(length)
        self._allowance -= len(data)
        return data

    def isPacketTimeout(self) -> bool:
        return self.is_over


class Line:
    def __init__(self, name: str, baudrate: int, patience: float) -> None:
        try:
            self._port = Port(name, baudrate, patience)
        except (OSError, ValueError) as error:
            raise InputError(f"driver.port: {error}") from None
        self._packets = Protocol2PacketHandler()

    def read(self, item: Item, ids: Sequence[int], patience: float) -> dict[int, Status]:
        """Only the servos whose reply was whole and sound."""
        replies: dict[int, Status] = {}
        with self._turn():
            self._packets.syncReadTx(self._port, item.address, item.size, list(ids), len(ids), False)
            self._port.expect(patience)
            while len(replies) < len(ids) and not self._port.is_over:
                packet, result = self._packets.rxPacket(self._port, False)
                if result != COMM_SUCCESS or packet[PKT_ID] not in ids or packet[PKT_ERROR] & ~ERRBIT_ALERT:
                    continue
                # The SDK would hand over a short packet's CRC as data.
                if int.from_bytes(packet[PKT_LENGTH_L : PKT_LENGTH_L + 2], "little") == item.size + STATUS_OVERHEAD:
                    data = bytes(packet[PKT_ERROR + 1 :][: item.size])
                    replies[packet[PKT_ID]] = Status(data, bool(packet[PKT_ERROR] & ERRBIT_ALERT))
        return replies

    def find_servos(self) -> set[int]:
        """The id of every servo on the line. It takes about 0.8 s, as each id has its own turn to answer."""
        with self._turn():
            return set(self._packets.broadcastPing(self._port)[0])

    def write(self, item: Item, values: Mapping[int, int]) -> None:
        """No servo acknowledges this."""
        data = [byte for servo, value in values.items() for byte in (servo, *item.encode(value))]
        with self._turn():
            self._packets.syncWriteTxOnly(self._port, item.address, item.size, data, len(data))

    def close(self) -> None:
        self._port.closePort()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        self._port.is_using = False  # an exception leaves it set, and the SDK would then send no stop
        try:
            yield
        except (OSError, termios.error) as error:
            raise RunError(f"the port {self._port.port_name} failed: {error.args[-1]}") from error
