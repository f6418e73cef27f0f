import numpy as np
import pytest

import rtctl
from tests.rigs import write_experiment

DRIFT = 0.005 * 20
TIGHT = {"learning.law": "norm-optimal", "learning.max_step": 0.005, "learning.max_drift": 0.005}


def advance(session, trials):
    session.arm()
    for _ in range(trials):
        session.run_trial()
        session.learn()
    return session.book.command(session.book.latest().active)


@pytest.mark.parametrize("resumed", [False, True], ids=["live", "resumed"])
def test_drift_and_rollback_follow_the_promoted_baseline(tmp_path, resumed):
    def open_session():
        return rtctl.Session(write_experiment(tmp_path, TIGHT), tmp_path / "book", in_process=True)

    with open_session() as session:
        advance(session, 2)
        with pytest.raises(rtctl.RunError, match="valid trial"):
            session.promote()
        assert (session.promote(1).active, session.book.latest().baseline) == (1, 1)
        table = None if resumed else advance(session, 2)
    with open_session() as session:
        table = advance(session, 2) if resumed else table
        first, promoted = session.book.command(0), session.book.command(1)
        assert np.abs(table - first).max() > 1.5 * DRIFT
        assert np.abs(table - promoted).max() <= 1.001 * DRIFT
        assert session.rollback().active == 1
