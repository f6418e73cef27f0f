"""How a model's file becomes a rig. The controller's model and the simulator's plant take the same options."""

from typing import Annotated

from pydantic import Field

from rtctl_drivers.section import Section


class ModelOptions(Section):
    fixed_base: bool = False
    locked: dict[str, float] = Field(default_factory=dict)
    ignore_collisions: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = Field(default_factory=list)
    # Set for a logbook that was begun under the first rules for reading models, which its commands depend on.
    first_rules: bool = Field(default=False, exclude=True)


AS_MODELLED = ModelOptions()
