"""Deleting a participant must not renew their caps, so their id is barred for what is left of the visit.

A bar is named by a hash of the id, and holds no more than when it ends.
"""

import json
from dataclasses import asdict

from rtctl.people.clock import Moment
from rtctl.people.ledger import Ledger
from rtctl.people.ownership import write_whole
from rtctl.people.standing import Rules, Standing


def leave_bar(ledger: Ledger, now: Moment) -> None:
    standing = ledger.standing()
    if (left_s := standing.rules.recovery_s - standing.idle_s(now)) > 0:
        recovery_s = standing.rules.recovery_s
        bar = Standing(Rules(max_trials=0, recovery_s=recovery_s), moment=now, running_s=left_s - recovery_s)
        with ledger.storage_errors():
            write_whole(ledger.bar, json.dumps(asdict(bar)))


def lift_old_bars(ledger: Ledger, now: Moment) -> None:
    """Anyone's, since a deleted participant seldom comes back."""
    with ledger.storage_errors():
        for path in ledger.bar.parent.glob(f"*{ledger.bar.suffix}"):
            bar = Standing.from_plain(json.loads(path.read_text()))
            if bar.idle_s(now) >= bar.rules.recovery_s:
                path.unlink(missing_ok=True)
