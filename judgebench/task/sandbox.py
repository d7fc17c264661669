"""The Jinja environment of task files: no files, no secrets, and bounded in time and memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, UndefinedError, nodes
from jinja2.exceptions import SecurityError
from jinja2.meta import find_undeclared_variables
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from judgebench.errors import InputError, JudgebenchError
from judgebench.task.filters import FILTERS, defined, require

MAX_CHARACTERS = 16 * 2**20
MAX_OPERATIONS = 1_000_000
_WIDE_FIELD = re.compile(r"[%:][^a-zA-Z%{}]{0,4}?[0-9]{7}")


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self, asset: Callable[[str], Any]) -> None:
        super().__init__(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
        self._operations = 0
        self.globals = {"range": self.globals["range"], "dict": dict, "require": require}
        self.globals["asset"] = lambda name: asset(name)  # a bound method would expose its owner
        self.filters |= FILTERS
        for name in ("replace", "join"):
            self.filters[name] = _not_multiplying(self.filters[name])
        self.filters |= {"_value": self._value, "_argument": self._argument, "_loop": self._loop}

    def template(
        self, source: str, where: str, what: str, marked: Callable[[str], str] = str
    ) -> Template:
        """`marked` changes each piece of its own text."""
        try:
            tree = _Metered().visit(self.parse(source))
            for piece in tree.find_all(nodes.TemplateData):
                piece.data = marked(piece.data)
            return self.from_string(tree.set_environment(self))
        except TemplateSyntaxError as error:
            raise InputError(
                f"{where}: line {error.lineno} of {what} is not a valid template: {error.message}"
            ) from None
        except (RecursionError, SyntaxError):
            raise InputError(f"{where}: {what} is nested too deeply.") from None

    def variables_of(self, source: str) -> set[str]:
        return find_undeclared_variables(self.parse(source))

    def own_text(self, source: str, value: str) -> str:
        """All that the template can write, with `value` in place of each expression."""
        outputs = self.parse(source).find_all(nodes.Output)
        return "\n".join("".join(getattr(n, "data", value) for n in one.nodes) for one in outputs)

    def reads_assets(self, source: str) -> bool:
        return any(one.name == "asset" for one in self.parse(source).find_all(nodes.Name))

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
            return defined(context.vars["value"])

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
