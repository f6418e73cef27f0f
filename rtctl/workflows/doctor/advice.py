"""What would improve this computer's timing, most useful first."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from rtctl.planning.plan.limits import WATCHDOG_S
from rtctl.service.recording.assess import MAX_GAP_S


def advise(refused: list[str], longest_gap_s: float, core: int, root: Path = Path("/")) -> Iterator[str]:
    """`root` is where /sys and /proc are."""

    def setting(name: str) -> str:
        with contextlib.suppress(OSError):
            return (root / name).read_text().strip()
        return ""

    if longest_gap_s > MAX_GAP_S:
        yield (
            f"This computer stalled for {1e3 * longest_gap_s:.0f} ms. A gap over {1e3 * MAX_GAP_S:g} ms makes a trial "
            f"invalid, and by default one over {1e3 * WATCHDOG_S:g} ms stops the rig. Close other programs."
        )
    for what, line in (("priority", "rtprio 90"), ("memory", "memlock unlimited")):
        for refusal in refused:
            if what in refusal:
                yield f"Refused: {refusal}. Add `YOUR_USER - {line}` to /etc/security/limits.conf, and log in again."
    if len(os.sched_getaffinity(0)) == 1:
        yield "Only one core is available, so the learner shares it with the loop. Allow rtctl a second."
    if (governor := setting(f"sys/devices/system/cpu/cpu{core}/cpufreq/scaling_governor")) not in ("", "performance"):
        yield f"Core {core} has the {governor} governor. Run `sudo cpupower frequency-set -g performance`."
    if "hypervisor" in setting("proc/cpuinfo").split():
        yield "This is a virtual machine, which its host may pause at any time. Drive hardware from a physical one."
    if "PREEMPT_RT" not in setting("proc/version"):
        yield "The kernel is not a real-time one. A PREEMPT_RT kernel shortens the longest gaps."
