"""The Jinja environment of task files: no files, no secrets, and bounded in time and memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial, wraps
from inspect import signature, unwrap
from math import prod
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, UndefinedError, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from judgebench.errors import InputError, JudgebenchError
from judgebench.task.filters import FILTERS, defined, require

MAX_CHARACTERS = 16 * 2**20
MAX_OPERATIONS = 1_000_000
_WIDTH_IN_FORMAT = re.compile(r"[%:][^a-zA-Z%{}]{0,4}?([0-9]{7,20})")
_TAKE_A_WIDTH = ("center", "ljust", "rjust", "zfill", "expandtabs", "batch", "slice")


class Sandbox(ImmutableSandboxedEnvironment):
    """Every result counts against the limits: of a call, a filter, an operator or a loop's turn."""

    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self, asset: Callable[[str], Any]) -> None:
        super().__init__(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
        self._operations = 0
        self.finalize = lambda value: self._counted(_as_text(value))
        self.globals = {"range": self.globals["range"], "dict": dict, "require": require}
        self.globals["asset"] = lambda name: asset(name)  # a bound method would expose its owner
        filters = self.filters | FILTERS
        self.filters = {name: self._bounded(name, one) for name, one in filters.items()}
        self.filters |= {"_each": partial(map, self._counted)}

    def template(
        self, source: str, where: str, what: str, marked: Callable[[str], str] = str
    ) -> Template:
        """`marked` is applied to the template's literal text, and not to the values."""
        try:
            tree = _CountLoopsAndJoins().visit(self.parse(source))
            for piece in tree.find_all(nodes.TemplateData):
                piece.data = marked(piece.data)
            return self.from_string(tree.set_environment(self))
        except TemplateSyntaxError as error:
            raise InputError(
                f"{where}: line {error.lineno} of {what} is not a valid template: {error.message}"
            ) from None
        except (RecursionError, SyntaxError):
            raise InputError(f"{where}: {what} is nested too deeply.") from None

    def own_text(self, source: str, value: str) -> str:
        """All that the template can write, with `value` in place of each expression."""
        outputs = self.parse(source).find_all(nodes.Output)
        return "\n".join("".join(getattr(n, "data", value) for n in one.nodes) for one in outputs)

    def text(self, template: Template, variables: Mapping[str, Any]) -> str:
        return self.concat(template.root_render_func(self._start(template, variables)))

    def expression(self, source: str, where: str, what: str) -> Callable[[Mapping[str, Any]], Any]:
        template = self.template(f"{{% set value = {source} %}}", where, what)

        def evaluate(variables: Mapping[str, Any]) -> Any:
            context = self._start(template, variables)
            for _ in template.root_render_func(context):
                pass
            return defined(context.vars["value"])

        return evaluate

    def call(self, context: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
        self._operations += 20  # about what a call costs beside a turn of a loop
        if not isinstance(function, Undefined):
            method = unwrap(function)  # the sandbox wraps str.format
            if isinstance(text := getattr(method, "__self__", None), str):
                _check_growth(method.__name__, [text, *arguments, *options.values()])
        return self._counted(super().call(context, function, *arguments, **options))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        _check_growth(operator, [left, right])
        return self._counted(super().call_binop(context, operator, left, right))

    def concat(self, pieces: Iterable[str]) -> str:
        """Jinja joins the output of each block and macro with this."""
        kept, size = [], 0
        for piece in pieces:
            kept.append(piece)
            if (size := size + len(piece)) > MAX_CHARACTERS:
                raise SecurityError("the prompt is over the limit of 16 MB")
        return "".join(kept)

    def _start(self, template: Template, variables: Mapping[str, Any]) -> Any:
        self._operations = 0
        ours = {name: self.globals[name] for name in ("asset", "require")}
        return template.new_context({**self.globals, **variables, **ours}, shared=True)

    def _bounded(self, name: str, original: Callable[..., Any]) -> Callable[..., Any]:
        first = int(hasattr(original, "jinja_pass_arg"))  # Jinja passes its context before it

        @wraps(original)
        def bounded(*given: Any, **options: Any) -> Any:
            arguments = [list(one) if _is_read_once(one) else one for one in given]
            in_order = signature(original).bind(*arguments, **options) if options else None
            _check_growth(name, (in_order.args if in_order else arguments)[first:])
            return self._counted(original(*arguments, **options))

        return bounded

    def _counted(self, value: Any) -> Any:
        self._operations += 1
        if isinstance(value, str | list | tuple):
            if len(value) > MAX_CHARACTERS:
                raise SecurityError("a value is over the limit of 16 MB")
            self._operations += len(value) >> 8
        if self._operations > MAX_OPERATIONS:
            raise SecurityError(f"it takes more than the limit of {MAX_OPERATIONS:,} operations")
        return value


class _CountLoopsAndJoins(NodeTransformer):
    """Jinja's sandbox has no hook for a loop or for `~`."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = nodes.Filter(node.iter, "_each", [], [], None, None, lineno=node.lineno)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        parts = nodes.List(node.nodes, lineno=node.lineno)
        return nodes.Filter(parts, "join", [], [], None, None, lineno=node.lineno)


def _is_read_once(value: object) -> bool:
    """`loop` is an iterator too, and reading it would end its loop."""
    return isinstance(value, Iterator) and not isinstance(value, LoopContext)


def _as_text(value: object) -> str:
    if not isinstance(value, str):
        _check_growth("string", [value])
    return str(value)


def _text_size(value: object) -> int:
    """About how long its text would be. It stops counting at the limit."""
    size, waiting = 0, [value]
    while waiting and size <= MAX_CHARACTERS:
        if isinstance(one := waiting.pop(), Mapping):
            waiting += one.items()
        elif isinstance(one, list | tuple):
            waiting += one
        size += len(one) if isinstance(one, str | list | tuple) else 1
    return size


def _check_growth(operation: str, operands: Sequence[Any]) -> None:
    """Refuse beforehand the few operations that can fill the memory in one step."""
    if operation == "**" and (abs(operands[1]) > 64 or abs(operands[0]) > MAX_CHARACTERS):
        raise SecurityError("the exponent is over the limit of 64")
    if _size_after(operation, operands) > MAX_CHARACTERS:
        raise SecurityError(f"the result of `{operation}` is over the limit of 16 million")


def _size_after(operation: str, operands: Sequence[Any]) -> float:
    size: float = 0
    if operation == "join":
        size = prod(len(x) for x in operands[:2] if isinstance(x, Sized)) + _text_size(operands)
    elif operation == "*":
        size = prod(len(x) if isinstance(x, Sized) else abs(x) for x in operands[:2])
    elif operation == "replace" and len(operands) > 2:
        size = str(operands[0]).count(str(operands[1])) * len(str(operands[2]))
    elif operation in ("%", "format") and isinstance(operands[0], str):
        size = max(map(int, _WIDTH_IN_FORMAT.findall(operands[0][:100])), default=0)
        size += _text_size(operands) + _widest(operands[1:]) * ("*" in operands[0])
    elif operation in ("string", "tojson", "pprint"):
        size = _text_size(operands)
    elif operation == "indent" and operands[1:]:
        width = len(operands[1]) if isinstance(operands[1], str) else _widest(operands[1:])
        size = (str(operands[0]).count("\n") + 1) * width
    elif operation in _TAKE_A_WIDTH:
        size = _widest(operands)
    return size


def _widest(operands: Sequence[Any]) -> int:
    values = (x for one in operands for x in (one if isinstance(one, tuple) else [one]))
    return max((abs(x) for x in values if isinstance(x, int)), default=0)


def explained(error: Exception, variables: Iterable[str]) -> str:
    """What went wrong in a template, as the end of a message."""
    if isinstance(error, JudgebenchError):
        raise error
    known = f" It can use: {', '.join(sorted(variables))}."
    return f"{error}." + (known if isinstance(error, UndefinedError) else "")
