"""All options of a function that reads, analyses and distributes many inputs."""

from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions


class FleetOptions(ReadOptions, MachineOptions, RunOptions, total=False):
    """The read, machine and run keywords. A manifest's row overrides the first two groups."""
