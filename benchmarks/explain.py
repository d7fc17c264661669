"""How often `judgebench explain` finds planted themes and changes, and claims ones that are not.

    python benchmarks/explain.py [SEEDS] [PART ...]

Every seed goes through `run` and `explain`. The judge is scripted: it drafts the faults that it is
shown, and marks without error. So this measures the statistics, and no model.
"""

import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.themes import FIVE, by_theme, checked, explain, planted

SIZE, RATE = 300, 0.3
RARE = {"units": 0.4, **{f"rare{n}": 0.03 for n in range(12)}}
OVERLAPPING = dict.fromkeys(FIVE, 0.5)
SAME, SHIFTED, OTHERS = range(SIZE), range(SIZE // 2, SIZE * 3 // 2), range(SIZE, SIZE + 60)
PAIRS = {  # what both runs have, and what the later one has instead
    "same questions": ({"questions": SAME}, {}),
    "rare themes": ({"questions": SAME, "shares": RARE}, {}),
    "overlapping themes": ({"questions": SAME, "shares": OVERLAPPING, "overlap": True}, {}),
    "3 samples": ({"questions": range(100), "samples": 3}, {}),
    "1 sample, then 3": ({"questions": range(150)}, {"samples": 3}),
    "half shared": ({"questions": SAME}, {"questions": SHIFTED}),
    "60 other questions": ({"questions": SAME, "shares": RARE}, {"questions": OTHERS}),
}
DOUBLED = {
    "10.5% to 21%": ("units", {"questions": SAME}, {}),
    "10.5% to 21%, half shared": ("units", {"questions": SAME}, {"questions": SHIFTED}),
    "10.5% to 21%, 600 questions": ("units", {"questions": range(600)}, {}),
    "4.5% to 9%, 600 questions": ("citation", {"questions": range(600)}, {}),
}


def explained(seed, *runs):
    with TemporaryDirectory() as folder, chdir(folder):
        made = [
            checked(planted(f"{seed} {name}", rate=RATE, **own), False, samples=own.get("samples"))
            for name, own in zip("ab", runs, strict=False)
        ]
        return explain(made, output="themes", cache=False)


def changes(seed, both, later):
    return by_theme(explained(seed, both, both | later), "theme_change")


def real(rows):
    return {name: row["value"] for name, row in rows.items() if row["p"] < 0.05}


def shares(seeds):
    for title, options in (
        ("600 questions", {"questions": range(600)}),
        ("150 questions", {"questions": range(150)}),
        ("200 questions, 3 samples", {"questions": range(200), "samples": 3}),
    ):
        found = [by_theme(explained(seed, options)) for seed in seeds]
        whole = np.mean([FIVE.keys() <= one.keys() for one in found])
        print(f"{title}: all five were drafted in {whole:.1%} of seeds")
        for name, share in FIVE.items():
            rows = [one[name] for one in found if name in one]
            covered = np.mean([row["low"] <= 100 * share <= row["high"] for row in rows])
            mean = np.mean([row["value"] for row in rows])
            print(
                f"  {share:.0%}: drafted {len(rows)} times, mean {mean:.1f}, covered {covered:.1%}"
            )


def equal(seeds):
    for title, (both, later) in PAIRS.items():
        claimed = np.mean([bool(real(changes(seed, both, later))) for seed in seeds])
        print(f"equal runs, {title}: a change is claimed in {claimed:.1%} of seeds")


def doubled(seeds):
    for title, (name, both, later) in DOUBLED.items():
        rows = [changes(seed, both, later | {"doubled": name}) for seed in seeds]
        found, true = list(map(real, rows)), 100 * RATE * FIVE[name]
        covered = np.mean([x[name]["low"] <= true <= x[name]["high"] for x in rows if name in x])
        power = np.mean([one.get(name, 0) > 0 for one in found])
        others = np.mean([bool(one.keys() - {name}) for one in found])
        print(
            f"{title}: found in {power:.1%} of seeds, and another change in {others:.1%}; "
            f"covered {covered:.1%}"
        )


if __name__ == "__main__":
    number, *names = sys.argv[1:] or ["200"]
    for part in (shares, equal, doubled):
        if part.__name__ in names or not names:
            part(range(int(number)))
