"""Which source files a module runs, found without importing it, and their hashes."""

import ast
import functools
import hashlib
import sys
import threading
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path

_INSTALLED = {"site-packages", "dist-packages"}
# No fit opens an old file, and through this module every method would depend on ACDL+.
_IRRELEVANT = {"acdl.storage.migrations"}
_parsing = threading.Lock()  # Python 3.11's parser keeps one depth counter for all threads


def hash_sources(*modules: str) -> str:
    """Hash the modules and what they import, byte for byte."""
    return _digest({name: file.read_bytes() for name, file in _sources(modules).items()})


def hash_code(*modules: str) -> str:
    """The same without comments and docstrings, whose edits should retrain nothing."""
    return _digest({name: _bare_code(file) for name, file in _sources(modules).items()})


def hash_script(file: Path) -> str:
    """The same for a file that was run, and not imported."""
    return _digest({hash_code(*_own(_imports("__main__", file))): _bare_code(file)})


def _own(modules: list[str]) -> Iterator[str]:
    return (name for name in modules if (file := _file(name)) and not _INSTALLED & set(file.parts))


def _digest(contents: dict[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(contents.items())).encode()).hexdigest()[:16]


def _sources(modules: tuple[str, ...]) -> dict[str, Path]:
    """Imports are followed into acdl, the modules' own packages, and all that is not installed."""
    packages = {"acdl", *(module.partition(".")[0] for module in modules)}
    files: dict[str, Path] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        package = module.partition(".")[0]
        is_done = module in files or module in _IRRELEVANT or package in sys.stdlib_module_names
        if is_done or not (file := _file(module)):
            continue
        if package in packages or not _INSTALLED & set(file.parts):
            files[module] = file
            waiting += _imports(module, file)
            # acdl's own __init__ names every estimator, but loads none.
            if (parent := module.rpartition(".")[0]) not in ("", "acdl"):
                waiting.append(parent)
    return files


@functools.cache
def _file(module: str) -> Path | None:
    package, *inner = module.split(".")
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    stems = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    # A package that loads its names lazily lists them in its stub.
    inits = ("__init__.pyi", "__init__.py") if module == "acdl" else ("__init__.py",)
    files = [file for s in stems for file in (*map(s.joinpath, inits), s.with_suffix(".py"))]
    files += [Path(spec.origin)] if spec.origin and not inner else []
    return next((file for file in files if file.suffix in (".py", ".pyi") and file.is_file()), None)


@functools.cache
def _imports(module: str, file: Path) -> list[str]:
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    names = []
    for node in _statements(_parse(file)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    return names


def _parse(file: Path) -> ast.Module:
    with _parsing:
        return ast.parse(file.read_bytes())


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


@functools.cache
def _bare_code(file: Path) -> bytes:
    if _INSTALLED & set(file.parts):
        return file.read_bytes()
    tree = _parse(file)
    for node in _statements(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None
    return ast.unparse(tree).encode()
