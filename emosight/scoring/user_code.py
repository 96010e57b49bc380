"""The code behind a user's scorer, whose version tells whether stored scores still hold."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path

import psutil

from emosight.core.provenance import digest

_distributions = cache(packages_distributions)
_loaded: dict[str, bytes] = {}
"""The source of each of the user's modules, as it was when a scorer last needed it."""


class UserCode:
    """All that some source imports, at any depth: the user's files, and the versions of installed packages."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        self.files: dict[str, Path] = {}
        self.packages: dict[str, str] = {}
        self._follow(source, "")

    @property
    def version(self) -> str:
        files = sorted((module, file.read_bytes()) for module, file in self.files.items())
        return digest(self.source, files, sorted(self.packages.items()))

    def forget_if_edited(self) -> None:
        """Or the code that a notebook imported before an edit would store its scores under the new version."""
        started = psutil.Process().create_time()
        if any(
            _loaded[module] != file.read_bytes() if module in _loaded else file.stat().st_mtime > started
            for module, file in self.files.items()
        ):
            for module in self.files.keys() - {"__main__"}:
                sys.modules.pop(module, None)
        _loaded.update({module: file.read_bytes() for module, file in self.files.items()})

    def _follow(self, source: bytes, package: str) -> None:
        for name in _imports(source, package):
            parts, outer = name.split("."), ""
            if parts[0] in {*sys.stdlib_module_names, "emosight"} - {"__main__"}:
                continue
            for part in parts:
                outer = f"{outer}.{part}".lstrip(".")
                if not self._add(outer):
                    break

    def _add(self, module: str) -> bool:
        """Says whether more of the user's modules can lie inside this one."""
        if module == "__main__":
            origin, inside = sys.modules[module].__file__, None
        elif spec := find_spec(module):
            origin, inside = spec.origin, spec.submodule_search_locations
        else:
            return False  # A function's name, or an import that is optional.
        if {"site-packages", "dist-packages"} & {*Path(origin or next(iter(inside or [""]))).parts}:
            self.packages |= {name: version(name) for name in _distributions().get(module, ())}
            return False
        if origin and module not in self.files:
            self.files[module] = file = Path(origin)
            if file.suffix == ".py":
                self._follow(file.read_bytes(), module if inside else module.rpartition(".")[0])
        return bool(inside)


def _imports(source: bytes, package: str) -> Iterator[str]:
    """The full name of all that is imported, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
