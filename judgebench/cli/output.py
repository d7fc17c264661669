"""Print the results of a command."""

import json
from argparse import Namespace, _ActionsContainer
from pathlib import Path
from typing import TYPE_CHECKING

from judgebench.errors import counted, one_line
from judgebench.terminal import dollars, indented, say

if TYPE_CHECKING:
    from judgebench.api import Results


def add_json(parser: _ActionsContainer) -> None:
    help = "print JSON, and nothing else, on stdout"
    parser.add_argument("--json", action="store_true", help=help)


def add_flags(parser: _ActionsContainer) -> None:
    help = "also write a Markdown summary to this file, for a pull request"
    parser.add_argument("--markdown", metavar="FILE", help=help)
    add_json(parser)


def print_results(results: "Results", args: Namespace) -> None:
    from judgebench.files import encoded, replacing
    from judgebench.render import text as table
    from judgebench.scoring.gates import gate_sentence
    from judgebench.scoring.worst_cases import worst_lines

    if args.json:
        print(json.dumps(results.to_json(), indent=1))
        for gate in results.gates:
            if not gate["passed"]:
                say("\n".join([one_line(gate_sentence(gate)), *worst_lines(gate)]))
    else:
        table.show(results)
    if args.markdown:
        with replacing(Path(args.markdown)) as scratch:
            scratch.write_bytes(encoded(table.as_markdown(results)))


def print_reason(results: "Results", advice: str = "") -> None:
    if results.reason:
        say(f"error: {indented(results.reason)}\n{advice}".strip())


def spending(results: "Results") -> str:
    counts, usage = results.counts, results.usage
    parts = [f"{counted(counts['calls'], 'call')}, {counts['cached']:,} from the cache"]
    if app_calls := counts.get("app_calls"):
        parts = [
            f"{counted(app_calls, 'call')} of your function",
            *parts * any((counts["calls"], counts["cached"])),
        ]
        parts += [dollars(usage["cost_usd"])] if usage["cost_usd"] and not counts["calls"] else []
    if counts["calls"]:
        cost = usage["cost_usd"]
        reused = usage.get("cache_read_tokens")
        of_them = f" ({reused:,} from the provider's cache)" if reused else ""
        parts.append(
            f"{usage['input_tokens']:,} tokens in{of_them}, {usage['output_tokens']:,} out"
        )
        if usage["reasoning_tokens"]:
            parts[-1] += f" ({usage['reasoning_tokens']:,} of them reasoning)"
        if cost is None and usage["priced_cost_usd"]:
            parts.append(f"{dollars(usage['priced_cost_usd'])}, and some calls of unknown price")
        else:
            parts.append("price unknown" if cost is None else dollars(cost))
    return "; ".join(parts)
