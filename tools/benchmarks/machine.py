"""What a measurement ran on, and whether it had that to itself."""

import os
import platform
import re
import statistics
import subprocess
from pathlib import Path

import psutil

PROBES, PROBE_S = 5, 0.15


def describe() -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    model = next(iter(re.findall(r"^model name\s*: (.*)", cpu, re.MULTILINE)), platform.machine())
    kind = "virtual machine" if "hypervisor" in cpu.split() else "computer"
    kernel = f"Linux {platform.release().partition('-')[0]}" + " PREEMPT_RT" * ("PREEMPT_RT" in platform.version())
    words = ["git", "-C", str(Path(__file__).parent), "rev-parse", "--short", "HEAD"]
    commit = subprocess.run(words, capture_output=True, text=True, check=False).stdout.strip() or "unknown"
    return f"{os.cpu_count()}-core {model} {kind}, {kernel}, Python {platform.python_version()}, commit {commit}."


def other_work() -> float:
    """In cores, while this process rests. A moment's work, such as writing back files, is not counted."""
    return statistics.median(sum(psutil.cpu_percent(PROBE_S, percpu=True)) / 100 for _ in range(PROBES))
