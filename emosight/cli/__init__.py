"""The `emosight` command. Nothing here imports more than the settings until a command runs."""

from importlib import import_module

from emosight.cli.app import TOPICS, main

__all__ = ["main"]

# Each adds its commands to `main`.
for _module in TOPICS:
    import_module(f"emosight.cli.commands.{_module}")
