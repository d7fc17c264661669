"""What Python programs call. The commands of the same names call it too."""

from judgebench.api.explaining import explain
from judgebench.api.from_judgments import agree, audit, compare, rank, report, score
from judgebench.api.grader import Grader
from judgebench.api.results import Results
from judgebench.api.running import run

__all__ = [
    "Grader",
    "Results",
    "agree",
    "audit",
    "compare",
    "explain",
    "rank",
    "report",
    "run",
    "score",
]
