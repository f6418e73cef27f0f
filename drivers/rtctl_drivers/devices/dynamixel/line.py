"""Sync reads and writes through the SDK's packet layer. Its group classes give 0 for a failed read, and drop alerts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dynamixel_sdk import COMM_SUCCESS, Protocol2PacketHandler
from dynamixel_sdk.protocol2_packet_handler import ERRBIT_ALERT, PKT_ERROR, PKT_ID, PKT_LENGTH_L

from rtctl_drivers.devices.dynamixel.table import Item
from rtctl_drivers.devices.serial_bus import Port

STATUS_OVERHEAD = 4  # instruction, error and CRC, which a packet's length counts


class Status(NamedTuple):
    data: bytes
    alert: bool  # the servo has a hardware error


class Line:
    def __init__(self, name: str, baudrate: int, patience: float) -> None:
        self._port = Port(name, baudrate, patience)
        self._packets = Protocol2PacketHandler()

    def read(self, item: Item, ids: Sequence[int], patience: float) -> dict[int, Status]:
        """Only the servos whose reply was whole and sound."""
        replies: dict[int, Status] = {}
        with self._port.turn():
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
        with self._port.turn():
            return set(self._packets.broadcastPing(self._port)[0])

    def write(self, item: Item, values: Mapping[int, int]) -> None:
        """No servo acknowledges this."""
        data = [byte for servo, value in values.items() for byte in (servo, *item.encode(value))]
        with self._port.turn():
            self._packets.syncWriteTxOnly(self._port, item.address, item.size, data, len(data))

    def close(self) -> None:
        self._port.close()
