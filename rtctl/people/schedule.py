"""A protocol's trials in the order in which one participant meets them."""

import hashlib
from dataclasses import dataclass

from rtctl.config.people import Block, Protocol

_ENDLESS = Block(kind="learning", trials=10**9)


@dataclass(frozen=True)
class Slot:
    index: int  # within the protocol
    block: str
    kind: str  # the block's, or "reference"
    level: float  # of assistance, from 0 to 1
    learns: bool
    uses_baseline: bool
    ends_block: bool


class Schedule:
    def __init__(self, protocol: Protocol, participant: str) -> None:
        self._every = protocol.reference_every
        self.blocks = _ordered(protocol, participant) or [_ENDLESS]
        design = [self._every, *((block.kind, block.trials, block.level) for block in self.blocks)]
        self.digest = hashlib.sha256(repr(design).encode()).hexdigest()

    def slot(self, index: int) -> Slot | None:
        """None past the end. The count toward the next reference trial runs on from block to block."""
        offset, counted = index, 0
        for block in self.blocks:
            every = self._every if block.kind in ("learning", "evaluation") else None
            length = block.trials + ((counted + block.trials) // every if every else 0)
            if offset < length:
                name, last = block.name or block.kind, offset == length - 1
                if every and (counted + offset) % (every + 1) == every:
                    return Slot(index, name, "reference", block.level, False, True, last)
                return Slot(index, name, block.kind, _level(block, offset), block.kind == "learning", False, last)
            offset -= length
            counted = (counted + block.trials) % every if every else counted
        return None


def _level(block: Block, offset: int) -> float:
    if block.kind == "ramp_in":
        return block.level * (offset + 1) / block.trials
    return 0.0 if block.kind == "zero_torque" else block.level


def _ordered(protocol: Protocol, participant: str) -> list[Block]:
    """Sorted by a hash, because a library's shuffle may change between the visits of one study."""
    movable = [place for place, block in enumerate(protocol.blocks) if block.shuffle]
    drawn = sorted(movable, key=lambda at: hashlib.sha256(f"{protocol.seed} {participant} {at}".encode()).digest())
    source = dict(zip(movable, drawn, strict=True))
    return [protocol.blocks[source.get(place, place)] for place in range(len(protocol.blocks))]
