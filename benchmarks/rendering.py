"""How many texts the pages would show with other characters, and how many get their formatting.

    python benchmarks/rendering.py

A text has formatting if it has bold words, a heading, a list, code, a table or a formula in TeX.
"""

import re
import sys
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from judgebench.render.markup import prose
from support.spelling import PIECES, real_answers, spells

GENERATED, SEED = 50_000, 1
FORMATTING = re.compile(r"\*\*\w|^ *(#+|[-*]|\d+\.) |^ *```|`\w+`|\|-|\\[(\[]|\$\$", re.M)


def generated():
    random = Random(SEED)
    return ["".join(random.choices(PIECES, k=random.randint(3, 30))) for _ in range(GENERATED)]


if __name__ == "__main__":
    for name, texts in (real_answers() | {"Generated": generated()}).items():
        trees = [(prose(text), text) for text in texts]
        changed = sum(not spells(tree, text) for tree, text in trees)
        marked = [bool(tree) for tree, text in trees if FORMATTING.search(text)]
        print(
            f"{name}: {changed:,} of {len(texts):,} texts are changed. {sum(marked):,} of the "
            f"{len(marked):,} with formatting are formatted ({sum(marked) / len(marked):.1%})."
        )
