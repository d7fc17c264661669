"""Loads the plugins of one invocation, and builds what they provide."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, get_type_hints

import pluggy

from judgebench.errors import InputError, JudgebenchError, suggest
from judgebench.hooks import specs as hookspecs
from judgebench.hooks.protocol import Protocol

KINDS = ("backend", "protocol", "parser", "aggregator", "format", "executor", "command")

Factory = Callable[..., Any]


class OptionError(InputError):
    """A mistake in one part of a component. `path` leads to it, so that its line can be named."""

    def __init__(self, message: str, *path: object) -> None:
        super().__init__(message)
        self.path = path


class Registry:
    """A broken plugin is reported through `warn` and left out; the others go on working."""

    def __init__(self, warn: Callable[[str], None], extra: Sequence[object] = ()) -> None:
        self._warn = warn
        self._offers: dict[str, dict[str, list[tuple[str, Factory]]]] = {}
        self._parameters: dict[tuple[str, str], dict[str, inspect.Parameter]] = {}
        self._manager = pluggy.PluginManager("judgebench")
        self._manager.add_hookspecs(hookspecs)
        for entry in sorted(entry_points(group="judgebench"), key=lambda entry: entry.value):
            self._register(entry.value, entry.load)
        for plugin in extra:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            self._register(name, lambda plugin=plugin: plugin)  # type: ignore[misc]

    def name_of(self, plugin: object) -> str | None:
        return self._manager.get_name(plugin)

    def task_paths(self, of: str | None = None) -> list[Path]:
        found = self._call("judgebench_task_paths", lambda paths: [Path(path) for path in paths])
        return [path for plugin, paths in found if of in (None, plugin) for path in paths]

    def providers(self, kind: str) -> dict[str, list[str]]:
        """The plugins that provide each name."""
        return {name: [p for p, _ in offers] for name, offers in sorted(self._of(kind).items())}

    def factory(self, kind: str, name: str) -> Factory:
        offers = self._of(kind).get(name)
        if not offers:
            hint = suggest(name, self._of(kind))
            raise OptionError(f"there is no {kind} named {name!r}. {hint}", "name")
        if len(offers) > 1:
            plugins = " and ".join(plugin for plugin, _ in offers)
            raise InputError(
                f"the {kind} {name!r} is provided by both {plugins}. Rename or uninstall one."
            )
        return offers[0][1]

    def build(
        self, kind: str, component: str | Mapping[str, Any], context: Mapping[str, Any]
    ) -> Any:
        """Build `name` or `{name: ..., option: ...}`. `context` fills parameters left open."""
        options = {"name": component} if isinstance(component, str) else dict(component)
        name = options.pop("name", None)
        if not isinstance(name, str):
            raise InputError(f"the {kind} needs a `name`. {suggest('', self._of(kind))}")
        factory = self.factory(kind, name)
        what = f"the {kind} {name!r}"
        if (kind, name) not in self._parameters:
            self._parameters[kind, name] = parameters_of(factory)
        parameters = self._parameters[kind, name]
        arguments = {key: value for key, value in context.items() if key in parameters}
        for key, value in options.items():
            if key not in parameters:
                hint = suggest(str(key), parameters)
                raise OptionError(f"{what} has no option {key!r}. {hint}", key)
            annotation = _annotations(factory).get(key, Any)
            arguments[key] = self._argument(key, value, annotation, what, context)
        for key, parameter in parameters.items():
            if parameter.default is parameter.empty and key not in arguments:
                raise InputError(f"{what} needs the option {key!r}.")
        try:
            return factory(**arguments)
        except JudgebenchError:
            raise
        except Exception as error:
            plugin = self.providers(kind)[name][0]
            raise InputError(f"{what} of plugin {plugin} cannot be set up: {error}") from error

    def formats(self) -> list[Any]:
        return [self.build("format", name, {}) for name in self.providers("format")]

    def run_finished(self, results: object) -> None:
        list(self._call("judgebench_run_finished", lambda _: None, results=results))

    def _argument(
        self, key: str, value: Any, annotation: Any, what: str, context: Mapping[str, Any]
    ) -> Any:
        try:
            if annotation is Protocol and isinstance(value, str | Mapping):
                return self.build("protocol", value, context)
            return _checked(value, annotation, f"option {key!r} of {what}")
        except InputError as error:
            inner = error.path if isinstance(error, OptionError) else ()
            raise OptionError(str(error), key, *inner) from error

    def _register(self, name: str, load: Callable[[], object]) -> None:
        plugin = None
        try:
            plugin = load()
            if not self._manager.is_registered(plugin):
                self._manager.register(plugin, name)
                self._manager.check_pending()  # or a misspelt hook would be ignored
        except Exception as error:
            if plugin is not None and self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            self._warn(f"The plugin {name} is broken and was left out: {_described(error)}")

    def _of(self, kind: str) -> dict[str, list[tuple[str, Factory]]]:
        if kind not in self._offers:
            offers: dict[str, list[tuple[str, Factory]]] = {}
            for plugin, factories in self._call(f"judgebench_{kind}s", dict):
                for name, factory in factories.items():
                    offers.setdefault(name, []).append((plugin, factory))
            self._offers[kind] = offers  # only now, since another thread may be reading it
        return self._offers[kind]

    def _call(
        self, hook: str, convert: Callable[[Any], Any], **arguments: object
    ) -> Iterator[tuple[str, Any]]:
        # One plugin at a time, to know who provides what and to contain a failure.
        for impl in getattr(self._manager.hook, hook).get_hookimpls():
            try:
                result = convert(impl.function(*(arguments[name] for name in impl.argnames)))
            except Exception as error:
                self._warn(f"The plugin {impl.plugin_name} failed in {hook}: {_described(error)}")
            else:
                yield impl.plugin_name, result


def parameters_of(factory: Factory) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(factory).parameters.items()
    return {k: p for k, p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _annotations(factory: Factory) -> dict[str, Any]:
    try:
        return get_type_hints(factory.__init__ if inspect.isclass(factory) else factory)
    except NameError:  # names imported only for type checkers
        return {}


def _checked(value: object, annotation: Any, what: str) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
    try:
        # Wrapped in a list, because a bare dataclass or model refuses a config.
        return TypeAdapter(list[annotation], config=config).validate_python([value])[0]
    except ValidationError as error:
        raise InputError(f"{what}: {error.errors()[0]['msg']}.") from None


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
