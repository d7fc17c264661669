"""Present results: in the terminal, or as Markdown for a pull request."""

import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column
from rich.text import Text

from judgebench.errors import counted
from judgebench.records.figures import Table
from judgebench.records.results import Summary
from judgebench.render.layout import console, plain_table, text
from judgebench.render.sheets import INDENT, MARK, by, number, sheets
from judgebench.scoring.cards import CARD
from judgebench.scoring.gates import gate_sentence
from judgebench.terminal import dollars, printable

Block = tuple[str, Any]
"""A kind (`title`, `table`, `note` or `sentence`) and its content."""

_MOST_ROWS_AND_COLUMNS = 10
_LONG_TABLE = 200  # rows


def as_text(results: Summary) -> str:
    buffer = io.StringIO()
    show(results, console(file=buffer, force_jupyter=False, force_terminal=False))
    return buffer.getvalue()


def show(results: Summary, out: Console | None = None) -> None:
    out = out or console()
    if results.estimate:
        out.print(Text(printable("\n".join(_estimate_lines(results.estimate)))), soft_wrap=True)
    previous = ""
    for kind, content in blocks(results):
        if kind != "note" and (kind, previous) not in (
            ("table", "title"),
            ("sentence", "sentence"),
        ):
            out.print()
        if kind == "table":
            _print_table(content, out)
        else:
            out.print(text(content, {"title": "bold", "note": "dim"}.get(kind, "")))
        previous = kind


def as_markdown(results: Summary) -> str:
    parts = []
    for kind, content in blocks(results):
        if kind == "table":
            rows = [list(map(_escaped, row)) for row in (content.columns, *cells_of(content))]
            rows.insert(1, ["---"] + ["---:"] * (len(content.columns) - 1))
            parts += [f"**{_escaped(content.title)}**"] if content.title else []
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        else:
            parts.append("### " * (kind == "title") + _escaped(content))
    parts += [f"> Warning: {_escaped(warning)}" for warning in results.warnings]
    parts += [f"**Incomplete:** {_escaped(results.reason)}"] if results.reason else []
    return "\n\n".join(parts) + "\n"


def title(results: Summary, task: str) -> str:
    provenance = results.provenance
    facts = provenance.get("tasks", {}).get(task)
    if facts is None and (card := provenance.get("card")) and task == CARD:
        return "Each judge over all of these tests" + " (bundled samples)" * bool(card["sample"])
    name = facts["spec"]["name"] if facts else task
    judges = [judge["name"] for judge in provenance.get("judges", ())]
    if facts and (name != task or "sources" not in provenance):
        judges = list(facts["by_judge"])
    name += " (bundled sample)" if facts and facts["sample"] else ""
    return f"{name}, judged by {', '.join(judges)}" if judges else name


def blocks(results: Summary) -> Iterator[Block]:
    figures = by("task", results.metrics)
    for task in dict.fromkeys([*figures, *(found["task"] for found in results.conclusions)]):
        yield "title", title(results, task)
        rows = figures.get(task, [])
        if any(row["value"] is not None for row in rows):
            yield from (("table", sheet) for sheet in sheets(rows))
            legend = (
                f"{MARK} the figure to report. Intervals are 95%, over the choice of questions."
            )
            if any(
                row["low"] is None and row["value"] is not None and row["n"] < 8 for row in rows
            ):
                legend += " Figures from fewer than 8 questions have no interval."
            yield "note", legend
        elif not results.conclusions:
            yield "sentence", "No case was scored, so there is no figure."
        yield from (("table", _clipped(found)) for found in results.tables if found["task"] == task)
        yield from (("sentence", c["text"]) for c in results.conclusions if c["task"] == task)
    yield from (("sentence", gate_sentence(gate)) for gate in results.gates)


def _clipped(found: Mapping[str, Any]) -> Table:
    most = _MOST_ROWS_AND_COLUMNS
    if len(found["columns"]) <= most + 1:
        return Table(found["title"], found["columns"], found["rows"])
    rows = [row[: most + 1] for row in found["rows"][:most]]
    return Table(
        f"{found['title']} (the first {most}; --json has all)", found["columns"][: most + 1], rows
    )


def _print_table(sheet: Table, out: Console) -> None:
    has_groups = any(row[0].startswith(INDENT) for row in sheet.rows)
    table = plain_table(*sheet.columns, numeric_from=1)
    if sheet.columns[-1] == "question":
        table.columns[-1].justify = "left"
    rows, long_body = cells_of(sheet), []
    if len(rows) > _LONG_TABLE and not has_groups:
        # Rich takes seconds over a thousand rows, so it lays out only the header.
        rows, long_body = [], _aligned(rows, table.columns)
    for cells in rows:
        is_overall = has_groups and not cells[0].startswith(INDENT)
        table.add_row(*map(text, cells), style="bold" if is_overall else "")
    if sheet.title:
        out.print(text(sheet.title))
    # A figure folded over two lines is misread, so a table wider than the terminal stays whole.
    table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    out.print(table, crop=False, width=table.width)
    if long_body:
        out.out("\n".join(long_body))


def _aligned(rows: list[list[str]], columns: list[Column]) -> list[str]:
    """The rows as lines. Each column is made as wide as its cells."""
    padded = []
    for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
        plain = [text(cell).plain for cell in cells]
        width = column.width = max(map(cell_len, [*plain, *str(column.header).split("\n")]))
        pad = str.ljust if column.justify == "left" else str.rjust
        padded.append([pad(cell, width + len(cell) - cell_len(cell)) for cell in plain])
    return ["  ".join(cells) for cells in zip(*padded, strict=True)]


def cells_of(sheet: Table) -> list[list[str]]:
    """A table's fractions get the same number of places, unless one would be shown as zero."""
    is_large = any(isinstance(cell, float) and abs(cell) > 20 for row in sheet.rows for cell in row)
    return [[number(cell, is_large) for cell in row] for row in sheet.rows]


def _escaped(content: str) -> str:
    plain = re.sub(r"[\\`*_\[\]<>|#~&$!]", r"\\\g<0>", " ".join(printable(content).split()))
    return plain.replace("@", "@\u200b").replace("://", ":\u200b//")  # no mention, and no link


def _estimate_lines(estimate: Mapping[str, Any]) -> Iterator[str]:
    if example := estimate["example"]:
        yield f"One request to {example['to']}, exactly as it would be sent:"
        yield from request_lines(example)
    yield f"\nDry run: {counted(estimate['calls'], 'call')} to make, {estimate['cached']:,} cached."
    if estimate["in_batches"]:
        yield f"  {estimate['in_batches']:,} more are in batch jobs that have been submitted."
    for name, part in estimate["by_endpoint"].items():
        yield f"  {name}: {counted(part['calls'], 'call')}; {part['price']}"
    if estimate["calls"]:
        most_tokens, cost, most = (
            estimate[k] for k in ("max_output_tokens", "cost_usd", "max_cost_usd")
        )
        limit = f" (at most {most_tokens:,})" if most_tokens else ""
        sent, written = estimate["input_tokens"], estimate["output_tokens"]
        yield f"Tokens: about {sent:,} in, {written:,} out{limit}."
        if reasoning := estimate["reasoning_tokens"]:
            yield f"  Of the tokens out, {reasoning:,} are reasoning, going by earlier calls."
        full = f"; {dollars(most)} if every reply runs to its limit" if most else ""
        yield "Cost: unknown." if cost is None else f"Cost: about {dollars(cost)}{full}."
        if more := estimate["if_reasoning"]:
            priced = f" and {dollars(more['cost_usd'])}" if more["cost_usd"] else ""
            yield (
                f"If the model reasons, expect about {more['output_tokens']:,} tokens out{priced}. "
                "After a run with --limit 3, the estimate counts its real reasoning."
            )
        if estimate["has_rounds"]:
            yield (
                "Later rounds depend on the replies. They are counted as if no case were settled "
                "early, and as if each list had five entries."
            )
        if estimate["may_sample"]:
            yield "A judge that gives no probabilities is asked several times, at more cost."


def request_lines(request: Mapping[str, Any]) -> Iterator[str]:
    for message in request["messages"]:
        images = f" (with {counted(message['images'], 'image')})" if message["images"] else ""
        yield f"----- {message['role']}{images} -----\n{message['content']}"
    params = [f"{name}={value}" for name, value in request["params"].items()]
    params += [f"probabilities of {', '.join(request['labels'])}"] if request["labels"] else []
    yield f"----- {', '.join(params) or 'no parameters'} -----"
