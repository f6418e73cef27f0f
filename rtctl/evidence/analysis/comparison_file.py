"""A comparison's file, and the record that it was declared before its trials ran."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from rtctl.config.experiment import load_section, read_table
from rtctl.evidence.analysis.bootstrap import MIN_PAIRS
from rtctl.logbook.output import writing
from rtctl_drivers.section import FilePath, NonNegative, Section
from rtctl_safety.errors import InputError

Count = Annotated[int, Field(ge=0)]


class Pair(Section):
    reference: FilePath
    candidate: FilePath
    participant: str | None = None  # by default the logbook's own; a pair without one stands alone


class Rule(Section):
    """Promote if the whole interval shows more than `min_improvement`, in the metric's unit."""

    min_improvement: NonNegative = 0.0
    max_extra_failures: Count = 0
    min_pairs: Annotated[int, Field(ge=MIN_PAIRS)] = MIN_PAIRS


class Comparison(Section):
    pairs: Annotated[list[Pair], Field(min_length=1)]
    metric: str = "rms_error"
    better: Literal["lower", "higher"] = "lower"
    first_trial: Count = 0  # of each side's attempts
    trials: Annotated[int, Field(ge=1)] | None = None
    reference_block: str | None = None
    candidate_block: str | None = None
    rule: Rule = Rule()


def declare_comparison(path: str | Path) -> Path:
    """Put the file's present content on record, beside it."""
    path = Path(path)
    load_section(Comparison, path)
    if (earlier := _declaration(path)) is None or earlier["sha256"] != _content_hash(path):
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        with writing(_place(path)) as draft:
            draft.write_text(json.dumps({"declared": now, "sha256": _content_hash(path)}))
    return _place(path)


def why_exploratory(path: Path | None, first_run: str) -> str | None:
    """`first_run` is when the earliest run with a compared trial began."""
    if path is None or (declaration := _declaration(path)) is None:
        return "no rule was declared beforehand"
    if declaration["sha256"] != _content_hash(path):
        return "the comparison was changed after it was declared"
    return "the rule was declared after its trials had begun" if declaration["declared"] > first_run else None


def _place(path: Path) -> Path:
    return path.with_suffix(".declared.json")


def _content_hash(path: Path) -> str:
    """Comments and layout do not count."""
    return hashlib.sha256(json.dumps(read_table(path), sort_keys=True).encode()).hexdigest()


def _declaration(path: Path) -> dict[str, str] | None:
    try:
        found = json.loads(_place(path).read_bytes())
        return {name: str(found[name]) for name in ("declared", "sha256")}
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{_place(path)}: it is not a declaration from `rtctl compare --declare`: {error}") from error
