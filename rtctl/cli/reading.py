"""The options that settle what a motion file leaves open, as one group of a command's parameters."""

from typing import Annotated

from cyclopts import Parameter

from rtctl.config.reading import ReadOptions

Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading the file")]
AS_IT_SAYS = ReadOptions()
