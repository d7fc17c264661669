"""Present results: in the terminal, as Markdown for a pull request, or as HTML for a notebook."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from judgebench import table_writers as writers
from judgebench.analysis.themes import ThemeRate
from judgebench.errors import counted
from judgebench.records.figures import Cell, Table
from judgebench.records.results import OVERALL, Summary, decides_nothing, in_words
from judgebench.render.sheets import INDENT, MARK, Row, brief_sheets, by, choice_sheet, sheets
from judgebench.scoring.cards import CARD
from judgebench.scoring.gates import gate_sentence
from judgebench.scoring.worst_cases import worst_lines
from judgebench.table_writers import Line
from judgebench.terminal import dollars, printable

Block = tuple[str, Any]
"""A kind (`title`, `table`, `note`, `sentence` or `line`) and its content."""

_MOST_ROWS_AND_COLUMNS = 10
_STYLES = {"title": "bold", "note": "dim"}
_TAGS = {"title": "h4", "note": "small", "sentence": "p", "line": "div"}


def show(results: Summary) -> None:
    writers.print_lines(_lines(results))


def as_text(results: Summary) -> str:
    return "".join(f"{line.text}\n" for line in _lines(results))


def as_markdown(results: Summary) -> str:
    def inert(text: str) -> str:  # no mention of a person or an issue, and no link
        return text.replace("@", "@\u200b").replace("://", ":\u200b//").replace("#", r"\#")

    def said(text: str) -> str:
        return inert(writers.markdown_text(text))

    def written(kind: str, content: Any) -> str:
        if kind == "table":
            return inert(writers.as_markdown(content))
        if kind == "line" and content[0] in "- ":  # a case, or one of its texts
            return ("  - " if content[0] == " " else "- ") + said(content[2:])
        return "### " * (kind == "title") + said(content)

    parts = [written(*block) for block in _blocks(results)]
    parts += [f"> Warning: {said(warning)}" for warning in results.warnings]
    parts += [f"**Incomplete:** {said(results.reason)}"] if results.reason else []
    return "\n\n".join(parts) + "\n"


def as_html(results: Summary) -> str:
    def tag(name: str, text: str) -> str:
        return f"<{name}>{writers.html_text(text)}</{name}>"

    if results.estimate:
        parts = [tag("pre", as_text(results))]
    else:
        parts = [tag("strong", f"Incomplete: {results.reason}")] if results.reason else []
        for kind, content in _blocks(results):
            parts.append(writers.as_html(content) if kind == "table" else tag(_TAGS[kind], content))
        parts += [tag("p", f"Warning: {warning}") for warning in results.warnings]
    # These classes keep a notebook from typesetting the text between two dollar signs.
    return '<div class="tex2jax_ignore mathjax_ignore">{}</div>'.format("\n".join(parts))


def title(results: Summary, task: str) -> str:
    provenance = results.provenance
    facts = provenance.get("tasks", {}).get(task)
    if facts is None and (card := provenance.get("card")) and task == CARD:
        return "Each judge over all of these tests" + " (bundled samples)" * bool(card["sample"])
    if task == OVERALL:
        parts = [one["part"] for one in provenance.get("tasks", {}).values() if "part" in one]
        return "Each answer, over all checks and tasks" + "".join(
            f", on {in_words(part)}" for part in parts[-1:]
        )
    name = facts["spec"]["name"] if facts else task
    judges = [judge["name"] for judge in provenance.get("judges", ())]
    if facts and (name != task or "sources" not in provenance or not facts["by_judge"]):
        judges = list(facts["by_judge"])
    name += " (bundled sample)" if facts and facts["sample"] else ""
    name += f", judged by {', '.join(judges)}" if judges else ""
    return f"{name}, on {in_words(facts['part'])}" if facts and "part" in facts else name


def _blocks(results: Summary) -> Iterator[Block]:
    yield from _brief_blocks(results) if results.is_brief else _task_blocks(results)
    for gate in results.gates:
        yield "sentence", gate_sentence(gate)
        yield from (("line", line) for line in worst_lines(gate))
    for found in results.recommendations:
        yield "table", choice_sheet(found)
        yield "sentence", found["text"]


def _task_blocks(results: Summary) -> Iterator[Block]:
    figures, legends = by("task", results.metrics), set()
    said = [found["task"] for found in results.conclusions]
    for task in dict.fromkeys([*figures, *said]):
        if task == OVERALL and task not in said:  # it would only repeat a task's own figure
            continue
        yield "title", title(results, task)
        # The themes have tables of their own.
        rows = [row for row in figures.get(task, []) if not _is_of_themes(row, figures[task])]
        if any(row["value"] is not None for row in rows):
            yield from (("table", sheet) for sheet in sheets(rows))
            if (legend := _legend(results, task, rows)) not in legends:
                legends.add(legend)
                yield "note", legend
        elif not results.conclusions:
            yield "sentence", "No case was scored, so there is no figure."
        yield from (("table", _clipped(found)) for found in results.tables if found["task"] == task)
        yield from (("sentence", c["text"]) for c in results.conclusions if c["task"] == task)


def _brief_blocks(results: Summary) -> Iterator[Block]:
    """Judges that are set against each other share a table, whatever their tasks are called."""
    rivals = {task: found["tasks"] for found in results.recommendations for task in found["tasks"]}
    closing = {found["text"] for found in results.recommendations}
    names = [row["task"] for row in results.metrics] + [c["task"] for c in results.conclusions]
    if not names:
        yield "sentence", "No case was scored, so there is no figure."
    for tasks in dict.fromkeys(tuple(rivals.get(name, [name])) for name in names):
        rows: list[Row] = [row for row in results.metrics if row["task"] in tasks]
        if len({(row["task"], row["model"]) for row in rows}) > len(by("model", rows)):
            rows = [{**row, "model": f"{row['task']}: {row['model']}"} for row in rows]
        yield "title", "; ".join(title(results, task) for task in tasks)
        if any(row["value"] is not None for row in rows):
            yield from (("table", sheet) for sheet in brief_sheets(rows))
            main = [row for row in rows if row["headline"]]
            yield "note", f"{_legend(results, tasks[0], main)} --json has more figures."
        for said in results.conclusions:
            is_spare = said["text"] in closing or (said.get("restates") and tasks[0] in rivals)
            if said["task"] in tasks and not is_spare:
                yield "sentence", said["text"]


def _legend(results: Summary, task: str, rows: Sequence[Row]) -> str:
    known = results.provenance.get("tasks", {})
    own = [known[task]] if task in known else known.values()
    is_part = any(facts.get("is_subset") for facts in own)
    what = "main figure, on only a part of the task" if is_part else "figure to report"
    if any(facts.get("sample") for facts in own):
        what = "main figure, on sample data"
    elif any(decides_nothing(said) for said in results.conclusions if said["task"] == task):
        what = "main figure, which decides nothing"
    legend = f"{MARK} the {what}. Intervals are 95%, over the choice of questions."
    if any(row["low"] is None and row["value"] is not None and row["n"] < 8 for row in rows):
        legend += " Figures from fewer than 8 questions have no interval."
    return legend


def _is_of_themes(row: Row, rows: Sequence[Row]) -> bool:
    return row["metric"] in ThemeRate.metrics and any("theme" in one for one in rows)


def _clipped(found: Mapping[str, Any]) -> Table:
    most = _MOST_ROWS_AND_COLUMNS
    if len(found["columns"]) <= most + 1:
        return Table(found["title"], found["columns"], found["rows"])
    rows = [row[: most + 1] for row in found["rows"][:most]]
    return Table(
        f"{found['title']} (the first {most}; --json has all)", found["columns"][: most + 1], rows
    )


def _lines(results: Summary) -> Iterator[Line]:
    if results.estimate:
        yield Line(printable("\n".join(_estimate_lines(results.estimate))))
    previous, close = "", (("title", "table"), ("sentence", "sentence"))
    for kind, content in _blocks(results):
        if kind not in ("note", "line") and (previous, kind) not in close:
            yield Line("")
        if kind == "table":
            yield from writers.terminal_lines(_with_bold_models(content))
        elif kind == "line":
            yield Line(printable(content))
        else:
            yield Line(writers.terminal_text(content), _STYLES.get(kind, ""), may_wrap=True)
        previous = kind


def _with_bold_models(table: Table) -> Table:
    """Where groups are listed under their models."""
    is_group = [str(row[0]).startswith(INDENT) for row in table.rows]
    if not any(is_group):
        return table
    rows = zip(table.rows, is_group, strict=True)
    return replace(table, rows=[[Cell(str(r[0]), is_bold=not group), *r[1:]] for r, group in rows])


def _estimate_lines(estimate: Mapping[str, Any]) -> Iterator[str]:
    if example := estimate["example"]:
        yield f"One request to {example['to']}, exactly as it would be sent:"
        yield from request_lines(example)
    yield f"\nDry run: {counted(estimate['calls'], 'call')} to make, {estimate['cached']:,} cached."
    if app_calls := estimate.get("app_calls"):
        yield (
            f"  Your function would be called {counted(app_calls, 'time')}. Its cost is not "
            "counted, and short texts stand in for its answers."
        )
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
