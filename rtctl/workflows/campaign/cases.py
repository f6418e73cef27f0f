"""A campaign's file, and the cases that it stands for: one for each combination."""

import hashlib
import itertools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import mujoco
from pydantic import Field

from rtctl.config.changes import Table, dotted
from rtctl.config.experiment import load_section, read_table
from rtctl.evidence.analysis.claims import Claim
from rtctl.logbook.folder import digest
from rtctl.logbook.provenance import source
from rtctl.workflows.campaign.variant import Variant, make_variant
from rtctl_drivers.section import FilePath, Section
from rtctl_safety.errors import InputError, about

MAX_CASES = 100_000


class Campaign(Section):
    experiment: FilePath
    trials: Annotated[int, Field(ge=1)]
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], Field(min_length=1)] = Field([0])
    runner: Literal["in-process", "real-time"] = "in-process"
    keep_logbooks: bool = True
    sweep: dict[str, Any] = Field(default_factory=dict)
    faults: dict[str, list[dict[str, Any]]] = Field(default_factory=dict)
    ablations: dict[str, dict[str, Any]] = Field(default_factory=dict)
    claims: list[Claim] = Field(default_factory=list)


@dataclass(frozen=True)
class Case:
    key: str  # of all that decides its result, so that a resumed campaign reuses only what still holds
    labels: Table
    variant: Variant

    @property
    def name(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.labels.items())


def load_campaign(path: Path) -> tuple[Campaign, list[Case]]:
    campaign = load_section(Campaign, path)
    table, folder = read_table(campaign.experiment), campaign.experiment.absolute().parent
    with about(path):
        axes, cases = _axes(campaign, table), []
        hashes: dict[Path, list[str]] = {}
        for choice in itertools.product(*axes):
            labels = {key: value for some, _ in choice for key, value in some.items()}
            changes = {key: value for _, some in choice for key, value in dotted(some)}
            with about(", ".join(f"{key}={value}" for key, value in labels.items()) or campaign.experiment):
                variant = make_variant(table, folder, changes)
                if variant.table["driver"]["kind"] == "sim":
                    _require_reached(changes.get("driver.faults", []), campaign.trials)
            hashes |= {file: _content(file) for file in variant.files if file not in hashes}
            facts = [variant.table, variant.plant, [hashes[file] for file in variant.files], source()["sha256"]]
            for seed in dict.fromkeys(campaign.seeds):
                text = json.dumps([*facts, labels, seed, campaign.trials, campaign.runner], sort_keys=True, default=str)
                cases.append(Case(hashlib.sha256(text.encode()).hexdigest()[:16], labels | {"seed": seed}, variant))
        for claim in campaign.claims:
            if not any(claim.covers(case.labels) for case in cases):
                raise InputError(f"the claim {claim.name!r} covers no case; one case is {cases[0].name}")
    return campaign, list({case.key: case for case in cases}.values())


def _axes(campaign: Campaign, table: Table) -> list[list[tuple[Table, Table]]]:
    """Each choice has its labels and its changes. An ablation comes last, and so overrides a sweep."""
    axes = []
    for key, values in dotted(campaign.sweep):
        if not isinstance(values, list) or not values:
            raise InputError(f"sweep.{key} should be a list of values")
        plain = [value if isinstance(value, str | int | float) else json.dumps(value, default=str) for value in values]
        axes.append([({key: label}, {key: value}) for label, value in zip(plain, values, strict=True)])
    key = "driver.mishaps" if table.get("mode") == "continuous" else "driver.faults"
    named: dict[str, dict[str, Table]] = {
        "fault": {name: {key: faults} for name, faults in campaign.faults.items()},
        "ablation": campaign.ablations,
    }
    for label, choices in named.items():
        if choices:
            options: dict[str, Table] = {"none": {}, **choices}
            axes.append([({label: name}, changes) for name, changes in options.items()])
    if (count := math.prod(map(len, axes)) * len(campaign.seeds)) > MAX_CASES:
        raise InputError(f"it has {count} cases, and the most is {MAX_CASES}")
    return axes


def _require_reached(faults: list[Table], trials: int) -> None:
    """A case whose fault never comes would pass as if it had withstood it. Each earlier fault may cost a trial."""
    for earlier, trial in enumerate(sorted({fault["trial"] for fault in faults})):
        if trial >= trials + earlier:
            raise InputError(f"its fault in trial {trial} is never reached: there are {trials} trials, counted from 0")


def _content(path: Path) -> list[str]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    if path.suffix.lower() in (".xml", ".urdf"):
        try:
            files += sorted(map(Path, mujoco.mju_getXMLDependencies(str(path))))
        except (ValueError, mujoco.FatalError) as error:
            raise InputError(f"{path}: {error}") from error
    return [digest(file) for file in files if file.is_file()]
