"""What a jury and a cascade gain and save, on the recorded judges of PRD and LLMBar.

Each judge replays the verdicts that the authors stored, through `judgebench.run`.
"""

import os
import sys
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from judgebench.stats.differences import paired_difference
from support.files import DATA
from support.replay import llmbar_judge, prd_judge, run

PANELS = {
    "PRD": [
        ("jury", ["gpt4"]),
        ("jury", ["gpt35"]),
        ("jury", ["claude"]),
        ("jury", ["gpt35", "claude", "gpt4"]),
        ({"name": "jury", "by": "mean"}, ["gpt35", "claude", "gpt4"]),
        ("cascade", ["gpt35", "gpt4"]),
        ("cascade", ["claude", "gpt4"]),
    ],
    "LLMBar Natural": [
        ("jury", ["GPT-4"]),
        ({"name": "jury", "quorum": 2}, ["ChatGPT", "LLaMA2", "PaLM2"]),
        ({"name": "jury", "quorum": 2}, ["LLaMA2", "PaLM2", "GPT-4"]),
        ("cascade", ["PaLM2", "GPT-4"]),
        ("cascade", ["ChatGPT", "GPT-4"]),
        ("cascade", ["LLaMA2", "GPT-4"]),
    ],
}
STRATEGIES = {"GPT-4": "Vanilla", "PaLM2": "Vanilla", "LLaMA2": "CoT", "ChatGPT": "Swap_CoT"}


def agreement(judgment):
    """The share of the two orders in which the verdict is that of the labels' mean vote."""
    first, second = judgment.models
    lead = sum((x.winner == first) - (x.winner == second) for x in judgment.labels)
    label = first if lead > 0 else second if lead < 0 else "tie"
    return 100 * fmean(winner == label for winner in judgment.by_order)


def measured(data, panel, names):
    seen = []
    options = {"full": True, "on_judgment": seen.append}
    changes = {"panel": panel, "metrics": ["win_rate"]}
    if data == "PRD":
        judges = [prd_judge(name, stored=True) for name in names]
        run("peer_rank", judges, overrides=changes, **options)
    else:
        judges = [llmbar_judge(name, STRATEGIES[name], stored=True) for name in names]
        run(
            "llmbar",
            judges,
            overrides=changes,
            ids=[f"Natural-{n}" for n in range(1, 101)],
            **options,
        )
    seen.sort(key=lambda j: (j.id, j.models))
    calls = [call.judge for judgment in seen for call in judgment.calls]
    return [j.id for j in seen], list(map(agreement, seen)), calls


def main():
    os.environ["JUDGEBENCH_ASSETS"] = str(DATA)
    print("| Data | Judges | Agreement | Against GPT-4 alone | GPT-4's calls | All calls |")
    print("|---|---|---:|---:|---:|---:|")
    for data, panels in PANELS.items():
        results = [measured(data, panel, names) for panel, names in panels]
        ids, alone, its_calls = results[0]
        for (panel, names), (_, values, calls) in zip(panels, results, strict=True):
            kind = panel if isinstance(panel, str) else f"jury by {panel.get('by', 'vote')}"
            kind = {"jury": "jury by vote"}.get(kind, kind)
            title = names[0] if len(names) == 1 else f"{kind}: {', '.join(names)}"
            gap = paired_difference(alone, values, ids).estimate
            change = (
                "" if values is alone else f"{gap.value:+.1f} ({gap.low:.1f} to {gap.high:.1f})"
            )
            counts = f"{calls.count(its_calls[0]):,} | {len(calls):,}"
            print(f"| {data} | {title} | {fmean(values):.1f} | {change} | {counts} |")


if __name__ == "__main__":
    main()
