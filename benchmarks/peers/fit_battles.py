"""Time a Bradley-Terry fit from lists in memory, one entry to a battle. Prints the seconds."""

import json
import random
import sys
from collections import defaultdict
from itertools import count
from pathlib import Path
from time import perf_counter

counts = json.loads(Path(sys.argv[2]).read_text())
battles = [
    (counts["models"][one], counts["models"][two], points)
    for (one, two), outcomes in zip(counts["X"], counts["Y"], strict=True)
    for points, number in zip((1, 0, 0.5, 0.5), outcomes, strict=True)
    for _ in range(number)
]
random.Random(0).shuffle(battles)
first, second, points = map(list, zip(*battles, strict=True))

if sys.argv[1] == "evalica":
    from evalica import Winner, bradley_terry

    names = {1: Winner.X, 0: Winner.Y, 0.5: Winner.Draw}
    winners = [names[won] for won in points]
    began = perf_counter()
    bradley_terry(first, second, winners)
else:
    import numpy as np

    from judgebench.stats import ratings

    began = perf_counter()
    number = defaultdict(count().__next__)
    sides = (np.fromiter(map(number.__getitem__, side), int, len(side)) for side in (first, second))
    ratings.bradley_terry(*sides, points)
print(perf_counter() - began)
