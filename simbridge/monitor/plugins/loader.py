"""Finds the plug-ins that a caller names, and applies their parameters."""

import contextlib
import functools
import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from pydantic_core import to_jsonable_python

from simbridge.core.config import flatten_table
from simbridge.core.errors import InputError, Parameter, format_suggestion
from simbridge.monitor.plugins.diagnostics import describe_exception

PLUGINS = Parameter("plugins", option="--plugin")
_PARAMETER_TABLE = "plugin"


class Plugin(Protocol):
    """A user's logic. It may also have `reset(run_count)` and `period_ticks`. See docs/plugins.md."""

    def step(self, observation: Any) -> Mapping[str, Any] | None:
        """Return alerts, estimates and commands for `observation`, with one value for each run."""


type PluginSource = str | type | Plugin | PluginSpec  # The string is FILE.py:CLASS or MODULE:CLASS.


@dataclass(frozen=True, kw_only=True)
class PluginSpec:
    """A plug-in and its parameters. It can be pickled for a worker that lacks the plug-in's file.

    Attributes:
        name: The name of the class.
        reference: FILE.py:CLASS or MODULE:CLASS, as the command line takes it.
        sha256: The hash of the file that defines the class, or None if there is none, as in a notebook.
        get_target: Returns the class, or the caller's own instance.
        parameters: The keyword arguments of the class.
    """

    name: str
    reference: str
    sha256: str | None
    get_target: Callable[[], Any]
    parameters: Mapping[str, object] = field(default_factory=dict)

    def create_instance(self) -> Plugin:
        """Return a new instance of the class, or the caller's own. Raise InputError if that fails."""
        with _wrap_load_errors(self.reference):
            target = self.get_target()
            return target(**self.parameters) if isinstance(target, type) else target

    def to_info(self) -> dict[str, object]:
        """Return the plug-in's entry in run.json."""
        parameters = to_jsonable_python(dict(self.parameters), fallback=repr, inf_nan_mode="strings")
        return {"name": self.name, "source": self.reference, "sha256": self.sha256, "parameters": parameters}

    def compute_fingerprint(self) -> str:
        """Hash the code, the parameters and, for an object of the caller, its state."""
        state = self.get_target.serialize() if isinstance(self.get_target, _CallerObject) else b""
        return hashlib.sha256(repr((self.name, self.sha256, self.parameters, state)).encode()).hexdigest()


@dataclass(frozen=True)
class _CallerObject:
    """Returns `target`. Unlike pickle, cloudpickle can send a class from a script or a notebook."""

    target: object

    def __call__(self) -> object:
        return self.target

    def serialize(self) -> bytes:
        import cloudpickle

        try:
            return cloudpickle.dumps(self.target)
        except Exception as error:
            raise InputError(
                f"a suite must pickle the plug-in {self.target!r:.60}, which failed ({error}); "
                "pass its class or FILE.py:CLASS instead of an instance"
            ) from error

    def __reduce__(self) -> tuple[Callable[[bytes], _CallerObject], tuple[bytes]]:
        return _deserialize_object, (self.serialize(),)


def _deserialize_object(content: bytes) -> _CallerObject:
    import cloudpickle

    return _CallerObject(cloudpickle.loads(content))


def load_plugins(sources: PluginSource | Sequence[PluginSource] | None) -> tuple[PluginSpec, ...]:
    """Import each of `sources`.

    Raises:
        InputError: A plug-in cannot be imported, has no `step`, or has the name of another.
    """
    if not isinstance(sources, list | tuple):
        sources = () if sources is None else (sources,)  # type: ignore[assignment]
    specs = tuple(map(_load_plugin, sources))  # type: ignore[arg-type]
    names = [spec.name for spec in specs]
    for name in names:
        if names.count(name) > 1:
            raise InputError(t"{PLUGINS}: two plug-ins are named {name}")
    return specs


def apply_plugin_parameters(
    specs: Sequence[PluginSpec], overrides: Mapping[str, object]
) -> tuple[tuple[PluginSpec, ...], dict[str, object]]:
    """Return `specs` with the `plugin.CLASS.PARAMETER` keys of `overrides` applied, and the other overrides.

    Raises:
        InputError: Such a key names a class or a parameter that `specs` do not have.
    """
    specs_by_name = {spec.name: spec for spec in specs}
    plugin_keys = [key for key in overrides if str(key).partition(".")[0] == _PARAMETER_TABLE]
    for key, value in flatten_table({key: overrides[key] for key in plugin_keys}):
        name, _, parameter = key.partition(".")[2].partition(".")
        if not specs:
            raise InputError(t"'{key}' would have no effect without {PLUGINS}")
        if not parameter:
            raise InputError(f"'{key}' must have the form plugin.{specs[0].name}.PARAMETER")
        if name not in specs_by_name:
            raise InputError(f"'{key}': no plug-in is named {name}; {format_suggestion(name, specs_by_name)}")
        spec = specs_by_name[name]
        _validate_parameter_name(spec, parameter, key)
        specs_by_name[name] = replace(spec, parameters={**spec.parameters, parameter: value})
    return tuple(specs_by_name.values()), {key: overrides[key] for key in overrides if key not in plugin_keys}


def _validate_parameter_name(spec: PluginSpec, parameter: str, key: str) -> None:
    if not isinstance(target := spec.get_target(), type):
        raise InputError(t"'{key}' would have no effect on an instance; pass the class in {PLUGINS}")
    accepted = inspect.signature(target).parameters
    if parameter not in accepted and all(each.kind != each.VAR_KEYWORD for each in accepted.values()):
        suggestion = format_suggestion(parameter, accepted)
        raise InputError(f"'{key}': {spec.name} has no parameter '{parameter}'; {suggestion}")


def _load_plugin(source: PluginSource) -> PluginSpec:
    if isinstance(source, PluginSpec):
        return source
    if isinstance(source, str | Path):
        spec = _load_reference(str(source))
    else:
        plugin_class = source if isinstance(source, type) else type(source)
        module, name = sys.modules.get(plugin_class.__module__), plugin_class.__name__
        location = getattr(module, "__file__", None) or plugin_class.__module__
        spec = PluginSpec(
            name=name,
            reference=f"{location}:{name}",
            sha256=_hash_module(module),
            get_target=_CallerObject(source),
        )
    with _wrap_load_errors(spec.reference):
        target = spec.get_target()
    if not callable(getattr(target, "step", None)):
        raise InputError(f"plug-in {spec.reference} has no method step(self, observation)")
    return spec


def _load_reference(reference: str) -> PluginSpec:
    location, _, name = reference.rpartition(":")
    if not (location and name.isidentifier()):
        raise InputError(t"{PLUGINS} must be FILE.py:CLASS or MODULE:CLASS, got '{reference}'")
    sha256: str | None
    with _wrap_load_errors(reference):
        if location.lower().endswith(".py"):
            path = Path(location).expanduser().absolute()
            content = path.read_bytes()
            sha256 = hashlib.sha256(content).hexdigest()
            get_target = functools.partial(_get_file_class, str(path), content, name)
        else:
            sha256 = _hash_module(importlib.import_module(location))
            get_target = functools.partial(_get_module_class, location, sha256, name)
    return PluginSpec(name=name, reference=reference, sha256=sha256, get_target=get_target)


def _get_file_class(path: str, content: bytes, name: str) -> type:
    return _get_class(_execute_file(path, content), name)


def _get_module_class(module_name: str, sha256: str | None, name: str) -> type:
    module = importlib.import_module(module_name)
    if _hash_module(module) != sha256:
        raise InputError(f"{module.__file__} differs from the version that the command started with")
    return _get_class(module, name)


@functools.cache
def _execute_file(path: str, content: bytes) -> ModuleType:
    """Execute `content` as the module at `path`, which can import the files beside it."""
    module = ModuleType(f"simbridge_plugin_{hashlib.sha256(content).hexdigest()[:16]}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # Dataclasses and pickle look a class's module up.
    if (directory := str(Path(path).parent)) not in sys.path:
        sys.path.append(directory)
    exec(compile(content, path, "exec"), vars(module))
    return module


def _get_class(module: ModuleType, name: str) -> type:
    if not isinstance(plugin_class := getattr(module, name, None), type):
        names = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise InputError(f"there is no class {name}; {format_suggestion(name, names)}")
    return plugin_class


def _hash_module(module: ModuleType | None) -> str | None:
    path = Path(getattr(module, "__file__", None) or "")
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


@contextlib.contextmanager
def _wrap_load_errors(reference: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(t"plug-in {reference}: {error}") from error
    except (Exception, SystemExit) as error:
        raise InputError(f"plug-in {reference} cannot be loaded: {describe_exception(error)}") from error
