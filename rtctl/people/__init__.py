"""What protects a participant: the protocol, rest, caps and their own limits. docs/human-trials.md is the manual."""

from rtctl.people.clock import Clock, Moment
from rtctl.people.limits import own_ranges, set_limit
from rtctl.people.ownership import require_owner
from rtctl.people.protections import require_protections
from rtctl.people.records import overview, participants
from rtctl.people.remarks import add_adverse_event, add_fatigue, add_note
from rtctl.people.schedule import Slot
from rtctl.people.visit import Visit

__all__ = [
    "Clock",
    "Moment",
    "Slot",
    "Visit",
    "add_adverse_event",
    "add_fatigue",
    "add_note",
    "overview",
    "own_ranges",
    "participants",
    "require_owner",
    "require_protections",
    "set_limit",
]
