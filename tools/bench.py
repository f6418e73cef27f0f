"""Measures rtctl beside its peers, and writes the tables of docs/performance.md.

    python tools/bench.py [ROW ...] [--quick] [--write-only]

All the rows take about 14 minutes, on a machine that does nothing else. The peers need uv, a C compiler and
cyclictest (Debian's rt-tests). Each row's samples are saved, so one row can be run again alone. Results from --quick,
or from a busy machine, are only printed. Exit 1 if a row could not be measured or a peer gave another answer.
"""

import argparse
import multiprocessing
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
from tools.benchmarks import page, rows  # noqa: E402

PAGE = ROOT / "docs" / "performance.md"


def succeeds(*work: object) -> bool:
    """In a process of its own, since a row locks memory and changes cores, and its failure must not cost the rest."""
    process = multiprocessing.get_context("spawn").Process(target=work[0], args=work[1:])  # type: ignore[arg-type]
    process.start()
    process.join()
    return process.exitcode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows.ALL))
    parser.add_argument("--quick", action="store_true", help="short runs, to see that it all works")
    parser.add_argument("--write-only", action="store_true", help="write the page from the saved samples")
    parser.add_argument("--results", type=Path, default=ROOT / "build" / "bench", help="where samples are saved")
    parser.add_argument("--page", type=Path, default=PAGE, help="another copy of the page, which takes any result")
    given, failed = parser.parse_args(), []
    if unknown := set(given.rows) - set(rows.ALL):
        parser.error(f"there is no row {', '.join(sorted(unknown))}")
    folder = given.results / "quick" if given.quick else given.results
    if not (given.write_only or succeeds(rows.warm_up)):
        return 1
    for name in given.rows or rows.ALL:
        began, saved = time.monotonic(), folder / f"{name}.npz"
        if not (given.write_only or succeeds(rows.measure, name, given.quick, saved)):
            failed.append(name)
        elif saved.exists():
            section, unfit = rows.describe(name, saved)
            print(f"{section}\n({name}: {time.monotonic() - began:.0f} s)\n", flush=True)
            if unfit and given.page.resolve() == PAGE:
                print(f"Not written to the page: {unfit}.\n", flush=True)
            else:
                page.replace_section(given.page, name, section)
    if failed:
        print(f"Could not be measured: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
