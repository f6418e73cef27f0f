"""The outcome of each check."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from rtctl_safety.errors import InputError

Check = tuple[str, Callable[[], None]]


@dataclass(frozen=True)
class Finding:
    check: str
    result: Literal["passed", "failed", "skipped"]
    detail: str = ""


class Nonconforming(Exception):
    pass


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise Nonconforming(complaint)


def run_checks(checks: Iterable[Check], skip_because: str = "") -> list[Finding]:
    """Each check relies on those before it, so the first failure skips the rest. Bad input is no finding."""
    findings = []
    for name, check in checks:
        if skip_because:
            findings.append(Finding(name, "skipped", skip_because))
            continue
        try:
            check()
        except InputError:
            raise
        except Exception as error:
            findings.append(Finding(name, "failed", str(error) if isinstance(error, Nonconforming) else repr(error)))
            skip_because = after_failure(findings)
        else:
            findings.append(Finding(name, "passed"))
    return findings


def after_failure(findings: Iterable[Finding]) -> str:
    return "an earlier check failed" if any(finding.result == "failed" for finding in findings) else ""
