"""The `emosight` command. Nothing here imports more than the settings until a command runs."""

from importlib import import_module

from emosight.cli.app import main

__all__ = ["main"]

# Each of these adds its commands to `main`, in the order in which --help lists them.
for _module in (
    "studies",
    "representation",
    "steering",
    "search",
    "atlas",
    "monitoring",
    "exchange",
    "human_ratings",
):
    import_module(f"emosight.cli.commands.{_module}")
