"""The Jinja environment of task files: no files, no secrets, and bounded in time and memory."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, UndefinedError, nodes
from jinja2.exceptions import SecurityError
from jinja2.meta import find_undeclared_variables
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from judgebench.errors import InputError, JudgebenchError

MAX_CHARACTERS = 16 * 2**20
MAX_OPERATIONS = 1_000_000
_FORMAT_FIELD = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_CHAT_MESSAGE = re.compile(r"<\|im_start\|>(\w+)\n(.*?)<\|im_end\|>", re.S)
_WIDE_FIELD = re.compile(r"[%:][^a-zA-Z%{}]{0,4}?[0-9]{7}")


class Unmet(Exception):
    """A template's `require` found the data lacking."""


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self, asset: Callable[[str], Any]) -> None:
        super().__init__(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
        self._operations = 0
        self.globals = {"range": self.globals["range"], "dict": dict, "require": _require}
        self.globals["asset"] = lambda name: asset(name)  # a bound method would expose its owner
        self.filters |= {"fill": _fill, "substitute": _substitute, "message": _message}
        self.filters |= {"yes_or_no": _yes_or_no, "as_list": _as_list}
        for name in ("replace", "join"):
            self.filters[name] = _not_multiplying(self.filters[name])
        self.filters["formatted"] = lambda row, template: _fill(template, **row)
        self.filters |= {"_value": self._value, "_argument": self._argument, "_loop": self._loop}

    def template(self, source: str, where: str, what: str) -> Template:
        try:
            tree = _Metered().visit(self.parse(source))
            return self.from_string(tree.set_environment(self))
        except TemplateSyntaxError as error:
            raise InputError(
                f"{where}: line {error.lineno} of {what} is not a valid template: {error.message}"
            ) from None
        except (RecursionError, SyntaxError):
            raise InputError(f"{where}: {what} is nested too deeply.") from None

    def variables_of(self, source: str) -> set[str]:
        return find_undeclared_variables(self.parse(source))

    def text(self, template: Template, variables: Mapping[str, Any]) -> str:
        pieces, size = [], 0
        for piece in template.root_render_func(self._start(template, variables)):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_CHARACTERS:
                raise SecurityError("the prompt is over the limit of 16 MB")
        return "".join(pieces)

    def expression(self, source: str, where: str, what: str) -> Callable[[Mapping[str, Any]], Any]:
        template = self.template(f"{{% set value = {source} %}}", where, what)

        def evaluate(variables: Mapping[str, Any]) -> Any:
            context = self._start(template, variables)
            for _ in template.root_render_func(context):
                pass
            return _defined(context.vars["value"])

        return evaluate

    def call(self, context: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
        self._operations += 20  # about what a call costs beside a turn of a loop
        return super().call(context, function, *arguments, **options)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            self._argument(left)
        elif operator != "+":
            sizes = [len(x) if isinstance(x, Sized) else abs(x) for x in (left, right)]
            if operator == "**" and (sizes[1] > 64 or sizes[0] > MAX_CHARACTERS):
                raise SecurityError("the exponent is over the limit of 64")
            if operator == "*" and sizes[0] * sizes[1] > MAX_CHARACTERS:
                raise SecurityError("the product is over the limit of 16 million")
        return self._value(super().call_binop(context, operator, left, right))

    def _start(self, template: Template, variables: Mapping[str, Any]) -> Any:
        self._operations = 0
        ours = {name: self.globals[name] for name in ("asset", "require")}
        return template.new_context({**self.globals, **variables, **ours}, shared=True)

    def _value(self, value: Any) -> Any:
        self._operations += 1
        if isinstance(value, str | list | tuple):
            if len(value) > MAX_CHARACTERS:
                raise SecurityError("a value is over the limit of 16 MB")
            self._operations += len(value) >> 8
        if self._operations > MAX_OPERATIONS:
            raise SecurityError(f"it takes more than the limit of {MAX_OPERATIONS:,} operations")
        return value

    def _argument(self, value: Any) -> Any:
        """A width, as in `center(N)` or `%Ns`, would be allocated before it could be measured."""
        is_wide = isinstance(value, str) and len(value) < 100 and _WIDE_FIELD.search(value)
        if is_wide or (isinstance(value, int) and value > MAX_CHARACTERS):
            raise SecurityError("a width is over the limit of 16 million")
        return value

    def _loop(self, things: Iterable[Any]) -> Iterator[Any]:
        return map(self._value, things)


class _Metered(NodeTransformer):
    """Puts whatever can repeat or grow through the sandbox's meters."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _through("_loop", node.iter)
        return node

    def _measured(self, node: Any) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node, nodes.Filter) and node.node is None:  # of a {% filter %} block
            return node
        name = getattr(node, "name", None) or getattr(getattr(node, "node", None), "attr", None)
        if name in ("center", "ljust", "rjust", "zfill", "indent", "expandtabs", "batch", "slice"):
            node.args = [_through("_argument", argument) for argument in node.args]
            for keyword in node.kwargs:
                keyword.value = _through("_argument", keyword.value)
        elif name == "format":
            owner = node if isinstance(node, nodes.Filter) else node.node
            owner.node = _through("_argument", owner.node)
        return _through("_value", node)

    def _collecting(self, node: nodes.Node) -> nodes.Node:
        """What is printed in such a block is kept, and never reaches the count of the output."""
        self.generic_visit(node)
        for output in node.find_all(nodes.Output):
            output.nodes = [_through("_value", part) for part in output.nodes]
        return node

    def visit_CallBlock(self, node: nodes.Node) -> nodes.Node:
        raise TemplateSyntaxError("{% call %} is not supported", node.lineno)

    visit_AssignBlock = visit_FilterBlock = visit_Macro = visit_Block = _collecting
    visit_Call = visit_Filter = visit_Concat = _measured


def _through(meter: str, node: Any) -> nodes.Filter:
    return nodes.Filter(node, meter, [], [], None, None, lineno=node.lineno)


def _not_multiplying(original: Callable[..., Any]) -> Callable[..., Any]:
    """These filters repeat their last argument, up to once for each element of their first."""

    @wraps(original)
    def checked(context: Any, whole: Any, *arguments: Any, **options: Any) -> Any:
        whole = (
            whole if isinstance(whole, Sized) or not isinstance(whole, Iterable) else list(whole)
        )
        repeated = max(
            (len(x) for x in (*arguments, *options.values()) if isinstance(x, str)), default=0
        )
        times = len(whole) if isinstance(whole, Sized) else 1
        times = whole.count(arguments[0]) if isinstance(whole, str) and arguments[1:] else times
        if times * repeated > MAX_CHARACTERS:
            raise SecurityError("a value is over the limit of 16 MB")
        return original(context, whole, *arguments, **options)

    return checked


def explained(error: Exception, variables: Iterable[str]) -> str:
    """What went wrong in a template, as the end of a message."""
    if isinstance(error, JudgebenchError):
        raise error
    known = f" It can use: {', '.join(sorted(variables))}."
    return f"{error}." + (known if isinstance(error, UndefinedError) else "")


def _defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, Mapping):
        return {key: _defined(inner) for key, inner in value.items()}
    return value


def _require(condition: object, problem: str) -> str:
    if not condition:
        raise Unmet(problem)
    return ""


def _fill(template: str, **values: Any) -> str:
    """Fill the `{name}` fields of somebody else's prompt, as `str.format` would."""

    def replacement(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][0]
        value = values.get(found[1], StrictUndefined(name=found[1]))
        if value is None:
            raise UndefinedError(f"there is no value for {found[0]}")
        return str(value)  # an undefined value raises here

    return _FORMAT_FIELD.sub(replacement, _defined(template))


def _substitute(text: str, values: Mapping[str, Any], marker: str = "KEY") -> str:
    """Replace each key, written as `marker` shows, in one pass: no value is searched in turn."""
    marked = {marker.replace("KEY", str(key)): str(value) for key, value in values.items()}
    pattern = "|".join(map(re.escape, sorted(marked, key=len, reverse=True)))
    return re.sub(pattern, lambda found: marked[found[0]], _defined(text)) if marked else text


def _message(chat: str, role: str) -> str:
    """One message of a prompt that is written in ChatML."""
    found = dict(_CHAT_MESSAGE.findall(_defined(chat)))
    if role not in found:
        raise UndefinedError(f"the prompt has no {role} message")
    return str(found[role].strip())


def _yes_or_no(value: Any, yes: str, no: str) -> Any:
    """Anything else is left as it is, for the reader of the label to accept or refuse."""
    word = str(_defined(value)).strip().lower()
    if word in ("yes", "y", "true", "1", "1.0"):
        return yes
    return no if word in ("no", "n", "false", "0", "0.0") else None if word == "nan" else value


def _as_list(value: Any) -> Any:
    """A table's cell holds a list as JSON."""
    return json.loads(value) if isinstance(value, str) and value.lstrip()[:1] == "[" else value
