"""Sync reads and writes through the SDK's packet layer."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scservo_sdk import GroupSyncRead, sms_sts

from rtctl_drivers.devices.feetech.table import Item
from rtctl_drivers.devices.serial_bus import Port

ATTEMPTS = 3


class Status(NamedTuple):
    data: bytes
    error: int


class Line:
    def __init__(self, name: str, baudrate: int, patience: float) -> None:
        self._port = Port(name, baudrate, patience)
        self._packets = sms_sts(self._port)
        # Only its parser: after a short reply, the group itself would hand over the data of the read before.
        self._find_reply = GroupSyncRead(self._packets, 0, 0).readRx

    def read(self, item: Item, ids: Sequence[int], patience: float) -> dict[int, Status]:
        """Only the servos whose reply was whole and sound. The motors' noise spoils some, so those are asked again."""
        replies: dict[int, Status] = {}
        self._port.expect(patience)
        for _ in range(ATTEMPTS):
            began = time.monotonic()
            replies |= self._ask(item, [servo for servo in ids if servo not in replies])
            now = time.monotonic()
            # An answer that came after the deadline would collide with the next command, on the one wire.
            if len(replies) == len(ids) or self._port.deadline - now < now - began:
                break
        return replies

    def write(self, item: Item, values: Mapping[int, bytes]) -> None:
        """No servo acknowledges this."""
        data = [byte for servo, value in values.items() for byte in (servo, *value)]
        with self._port.turn():
            self._packets.syncWriteTxOnly(item.address, item.size, data, len(data))

    def close(self) -> None:
        self._port.close()

    def _ask(self, item: Item, ids: list[int]) -> dict[int, Status]:
        with self._port.turn():
            self._packets.syncReadTx(item.address, item.size, ids, len(ids))
            _, received = self._packets.syncReadRx(item.size, len(ids))
        found = {servo: self._find_reply(received, servo, item.size)[0] for servo in ids}
        return {servo: Status(bytes(reply[1:]), reply[0]) for servo, reply in found.items() if reply}
