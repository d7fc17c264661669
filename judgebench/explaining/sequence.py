"""`judgebench explain` from start to finish: find the failures, draft themes, mark and count."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from judgebench.engine.tally import Tally
from judgebench.errors import CaseFailed, InputError, JudgebenchError, counted
from judgebench.explaining import parts
from judgebench.explaining.failures import Answer, GradedRun
from judgebench.explaining.marking import TASK, Marking, check_gated_themes
from judgebench.explaining.runs import gaps_in, graded_runs
from judgebench.explaining.theme_list import MOST_DRAFTED, ThemeList, drafting_prompt, themes_in
from judgebench.hooks.protocol import attempted
from judgebench.options import RunOptions
from judgebench.options.explain import ExplainOptions
from judgebench.records.results import Summary
from judgebench.runner import endpoints, resuming
from judgebench.runner.compiling import RunSetup
from judgebench.runner.execution import execute
from judgebench.runner.runner import Runner
from judgebench.saved.judgment_files import Source
from judgebench.saved.run_files import THEMES, safe_name
from judgebench.saved.run_listing import is_run
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.tuning.guidance import write_guidance
from judgebench.tuning.judges import own_writer

_STAND_INS = {f"Theme {n}": "A sentence that says when it fits." for n in range(MOST_DRAFTED)}


def explain(options: ExplainOptions, opened: OpenedSources) -> tuple[Summary, Path | Source | None]:
    """The results, and where their judgments are."""
    return _Explaining(options, opened).carry_out()


class _Explaining:
    def __init__(self, options: ExplainOptions, opened: OpenedSources) -> None:
        self._options, self._opened, self._runs = options, opened, graded_runs(options, opened)
        self._folder = _folder(options, self._runs)
        self._path = Path(options.themes or self._folder / THEMES).expanduser()
        self._drafting, self._gaps = Tally(), list[str]()
        self._add_gaps(gap for run in self._runs for gap in gaps_in(run, opened.max_failures))

    def carry_out(self) -> tuple[Summary, Path | Source | None]:
        options, runs = self._options, self._runs
        saved = ThemeList.read(self._path) if options.themes or self._path.exists() else None
        shown, drafted_on = parts.to_draft_on(runs, options.draft_on)
        drafted_on = list(saved.drafted_on) if saved else drafted_on
        answers = parts.to_count_in(runs, drafted_on, options.limit)
        if problem := self._too_few(answers, bool(saved)):
            return self._unexplained(problem), None
        marking = Marking(runs, answers)
        self._add_gaps(marking.gaps)
        marking.about += self._what_is_counted(marking.failures)
        if saved and not options.themes:
            self._opened.reporter.say(
                f"Using the themes in {self._path}. To draft anew, delete it."
            )
        themes = saved.themes if saved else self._drafted(marking, shown)
        if isinstance(themes, Summary):
            return themes, None
        if not (saved or options.dry_run):
            ThemeList(themes, drafted_on).write(self._path)
        run = replace(self._setup(), spent=self._drafting.priced_cost_usd)
        check_gated_themes(run, themes)
        return execute(run, partial(marking.plan, themes=themes), self._complete)

    def _add_gaps(self, gaps: Iterable[str]) -> None:
        for gap in gaps:
            self._opened.reporter.warn(gap)
            self._gaps.append(gap)

    def _setup(self) -> RunSetup:
        options, opened = self._options, self._opened
        of_the_runs = dict.fromkeys(("baseline", "overrides", "upstream_rules", "limit"))
        given = options.shared_with(RunOptions, task=TASK, output=self._folder, **of_the_runs)
        settings = RunOptions(**given)
        if not options.judge:
            settings = own_writer(self._runs[-1].source, settings, opened.registry)
        judges = endpoints.judge_endpoints(settings, opened.registry)
        if not all(judge.backend.writes for judge in judges):
            raise InputError("themes need a judge that writes. Name one with --judge BACKEND/NAME.")
        return RunSetup(settings, opened.registry, opened.reporter, judges, (), opened.gates, ())

    def _drafted(self, marking: Marking, shown: Sequence[Answer]) -> dict[str, str] | Summary:
        """The themes. In a dry run that would have to ask for them, its estimate."""
        # The marking is tried first, so that a bad gate, price or folder costs nothing.
        plan = marking.plan(self._setup(), _STAND_INS, None if self._options.dry_run else 1)
        run, replies = plan.run, dict[int, Any]()
        if not run.options.dry_run:
            resuming.claim_folder(plan).release(discard_if_new=True)
        read = partial(themes_in, run.registry.build("parser", "list", {}))
        prompt = drafting_prompt([marking.item(answer) for answer in shown])
        steps = attempted(write_guidance(prompt, run.judges[0], read))
        with closing(Runner(run)) as runner:
            job = runner.job(plan)
            has_ended = runner.finish(job, job.engine.drive([(0, steps)], replies.__setitem__))
            if job.estimator and job.estimator.estimate(0)["calls"] and runner.finish(job):
                summary = job.unscored()[0]
                text = f"The estimate has one call to draft, and allows for {MOST_DRAFTED} themes."
                summary.conclusions += ({"task": TASK, "text": x} for x in (*marking.about, text))
                return summary
        if error := job.engine.stopped_by:
            raise error
        if not has_ended or job.engine.interrupted:
            raise KeyboardInterrupt
        if isinstance(replies[0], CaseFailed):
            raise JudgebenchError(
                f"{run.judges[0].name} drafted no themes: {str(replies[0]).rstrip('.')}. Run it "
                "again, show it fewer failures with --draft-on N, or give your own with --themes."
            )
        self._drafting = job.engine.tally
        return read(replies[0])

    def _complete(self, summary: Summary) -> None:
        """Put in what the marking does not know of: the command, and the call that drafted."""
        options, drafting = self._options, self._drafting
        runs = shlex.join(str(run.path) for run in self._runs)
        judges = [judge["name"] for judge in summary.provenance["judges"]] if options.judge else ()
        flags = replace(options, runs=[], judge=judges).as_flags()
        summary.provenance["command"] = f"judgebench explain {runs} {flags}".strip()
        if self._gaps:
            summary.provenance["left_out"] = " ".join(self._gaps)
        for name, number in drafting.counts().items():
            summary.counts[name] += number
        for name, more in drafting.usage().items():  # a cost is None if it is not known
            own = summary.usage[name]
            summary.usage[name] = None if None in (own, more) else own + more

    def _too_few(self, answers: Sequence[Answer], has_list: bool) -> str | None:
        everything = [answer for run in self._runs for answer in run.answers]
        if not (failed := len(parts.failed_questions(everything))):
            graded = sum(answer.fails is not None for answer in everything)
            return f"None of the {counted(graded, 'graded answer')} failed: nothing to explain."
        if not has_list and failed < parts.FEWEST_TO_SPLIT:
            return (
                f"Only {counted(failed, 'question')} had a failure, and it takes "
                f"{parts.FEWEST_TO_SPLIT} to draft themes on some and count them in the rest. Read "
                "them in the run's report, or give a list with --themes FILE."
            )
        if not parts.failed_questions(answers):
            return "Every failure is among the questions for drafting, so none is left to count in."
        return None

    def _unexplained(self, problem: str) -> Summary:
        usage, warnings = Tally().usage(), self._opened.reporter.warnings
        summary = Summary([], {"judged": 0, "failed": 0, "missing": 0}, usage, {}, warnings)
        summary.counts |= Tally().counts()
        summary.conclusions = [{"task": TASK, "text": x} for x in (self._runs[-1].rule, problem)]
        detail = "no failure was marked"
        summary.gates = [
            {"gate": g.text, "passed": None, "detail": detail} for g in self._opened.gates
        ]
        return summary

    def _what_is_counted(self, marked: Sequence[Answer]) -> list[str]:
        said = []
        for run in self._runs:
            graded = [answer for answer in run.answers if answer.fails is not None]
            failed = sum(bool(answer.fails) for answer in graded)
            own = sum(answer.run is run for answer in marked)
            text = f"In {run.path}, {failed:,} of {counted(len(graded), 'answer')} failed."
            why = "set aside for drafting" + ", or beyond --limit" * bool(self._options.limit)
            said.append(text + f" This counts {own:,}; the rest were {why}." * (own < failed))
        return said


def _folder(options: ExplainOptions, runs: Sequence[GradedRun]) -> Path:
    """Inside the run's folder, so that `history` does not take it for a run of the model."""
    if options.output:
        return Path(options.output).expanduser()
    if not is_run(runs[-1].path):
        raise InputError(f"{runs[-1].path} is no run folder. Name a folder with --output DIR.")
    since = f"-since-{safe_name(runs[0].path.resolve().name)}" if runs[1:] else ""
    return runs[-1].path / (TASK + since)
