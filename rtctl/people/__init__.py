"""What protects a participant: the protocol, rest, caps and their own limits. docs/human-trials.md is the manual."""

from rtctl.people.clock import Clock, Moment
from rtctl.people.limits import own_ranges
from rtctl.people.ownership import require_owner
from rtctl.people.protections import require_protections
from rtctl.people.schedule import Slot
from rtctl.people.visit import Visit

__all__ = ["Clock", "Moment", "Slot", "Visit", "own_ranges", "require_owner", "require_protections"]
