"""What differs between an experiment and the stored results of an earlier run of it."""

from collections.abc import Mapping
from typing import Any

from acdl._utils.code import Code
from acdl._utils.reads import changed_files, portable
from acdl.experiment.config.project import git_output
from acdl.experiment.keys import hash_user_modules
from acdl.experiment.metrics.results import Results
from acdl.experiment.records import MethodRecord, as_json
from acdl.experiment.schema import Experiment, Method

_PROTOCOL = ("features", "split", "corruption", "tuning", "seed")
_MOST_NAMES = 3


def protocol_changes(earlier: Results, experiment: Experiment) -> list[str]:
    """Return the keys of the data set's config that have other values now."""
    stored = earlier.dataset.settings
    now = as_json(experiment.stored_settings())
    changes = []
    for key in _differing(stored, now, _PROTOCOL):
        if isinstance(now[key], dict):
            changes += [f"{key}.{inner}" for inner in _differing(stored.get(key) or {}, now[key])]
        else:
            changes.append(key)
    return changes


def setting_changes(earlier: MethodRecord, method: Method, new_keys: bool = True) -> list[str]:
    """Return the keys of the method's config that have other values now.

    Without `new_keys`, one that the config has gained does not count: it may change nothing.
    """
    keys = None if new_keys else earlier.settings
    return _differing(earlier.settings, as_json(method.recipe.as_config()), keys)


def code_changes(earlier: MethodRecord, code: Code) -> list[str]:
    """Return the modules and the other files that have changed since the method was trained."""
    files = changed_files(earlier.files)
    if earlier.code == code.source_hash:
        return files
    modules = _differing(earlier.sources, hash_user_modules(code))
    sources = [code.sources[name] for name in modules if name in code.sources]
    if not sources and earlier.commit:
        commit = earlier.commit.removesuffix("-dirty")
        names = git_output("diff", "--name-only", "--relative", "--end-of-options", commit)
        edited = names.decode().splitlines()
        sources = [source for source in code.sources.values() if portable(source.file) in edited]
    return files + (sorted(portable(source.file) for source in sources) or ["acdl's code"])


def library_changes(earlier: MethodRecord, code: Code) -> list[str]:
    names = _differing(earlier.versions, code.libraries, earlier.versions.keys() & code.libraries)
    return [f"{name} {earlier.versions[name]} → {code.libraries[name]}" for name in names]


def in_brief(changes: list[str]) -> str:
    more = len(changes) - _MOST_NAMES
    return ", ".join(changes[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _differing(before: Mapping[str, Any], now: Mapping[str, Any], keys: Any = None) -> list[str]:
    keys = before.keys() | now.keys() if keys is None else keys
    return sorted(key for key in keys if before.get(key) != now.get(key))
