"""`judgebench.explain`."""

from judgebench.api.from_judgments import openable
from judgebench.api.results import Results
from judgebench.api.running import results_of_run
from judgebench.explaining import sequence
from judgebench.options import ScoreOptions
from judgebench.options.declaring import takes
from judgebench.options.explain import ExplainOptions
from judgebench.scoring.opened_sources import OpenedSources


@takes(ExplainOptions)
def explain(options: ExplainOptions) -> Results:
    """The themes of a run's failures. With a list of two runs, also which grew or shrank.

    It makes calls, and ends as `run` does. See docs/explain.md.
    """
    results = explain_with(options)
    if results.status == "interrupted":
        raise KeyboardInterrupt
    return results


def explain_with(options: ExplainOptions) -> Results:
    """As `explain`, but after Ctrl-C in the marking it returns, with the status `interrupted`."""
    opened = OpenedSources(openable(options.runs, "results"), **options.shared_with(ScoreOptions))
    return results_of_run(*sequence.explain(options, opened), options)
