"""Warnings and progress. They go to stderr, and other people's text in them stays text."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

# Control characters but tab and newline, direction overrides, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """The text with whatever a terminal would act on spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(message: str) -> None:
    with suppress(OSError):  # a closed pipe or terminal must not stop the work
        print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Print a warning on stderr."""
    say(indented(f"warning: {message}"))


def indented(message: str) -> str:
    """So that other people's text in a message cannot start a line of its own."""
    return message.replace("\n", "\n  ")


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or amount == 0 else f"${amount:.4f}"


class Reporter:
    """Shows one run's progress and warnings, and keeps the warnings for its results."""

    def __init__(self, quiet: bool = False) -> None:
        self.warnings: list[str] = []
        self._quiet, self._told = quiet, set[str]()
        self._bar: Progress | None = None

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.say(indented(f"warning: {message}"))

    def keep(self, message: str) -> None:
        """A warning for the results alone, since it is shown in another way or already was."""
        if message not in self.warnings:
            self.warnings.append(message)

    def say_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.say(message)

    def say(self, message: str) -> None:
        if not self._quiet:
            say(message)

    def counted(self, title: str, things: Iterable[T], noun: str) -> Iterator[T]:
        """The things. If going through them takes long, a line now and then says how far it is."""
        total = f"/{len(things):,}" if isinstance(things, Sized) else ""
        due = time.monotonic() + 2
        for number, thing in enumerate(things):
            if not number % 1000 and time.monotonic() > due:
                self.say(f"{title}: {number:,}{total} {noun}")
                due = time.monotonic() + 5
            yield thing

    @contextmanager
    def progress(
        self, title: str, total: int, detail: Callable[[], str], hidden: bool = False
    ) -> Iterator[Callable[[int], None]]:
        """Give a function that adds to the number done. A log gets plain lines, not a bar."""
        if hidden:
            yield lambda _: None
            return
        live = sys.stderr.isatty() and not self._quiet
        interval = 0.1 if live else 10.0
        done, due = 0, time.monotonic() + interval
        bar = self._bar = _start_bar(printable(title), total) if live else None

        def show() -> None:
            if bar:
                bar.update(bar.task_ids[0], completed=done, detail=detail())
            else:
                self.say(f"{title}: {done:,}/{total:,}  {detail()}")

        def advance(by: int) -> None:
            nonlocal done, due
            done += by
            if time.monotonic() > due and done < total:
                due = time.monotonic() + interval
                show()

        try:
            yield advance
        finally:
            show()
            if bar:
                bar.live.transient = False
                bar.stop()
            self._bar = None

    @contextmanager
    def bar_hidden(self) -> Iterator[None]:
        """Make way for somebody else's progress bar, such as a download's."""
        bar = self._bar
        if bar:
            bar.stop()
        try:
            yield
        finally:
            if bar and bar is self._bar:
                bar.start()


def _start_bar(title: str, total: int) -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True, markup=False, highlight=False, emoji=False),
        redirect_stdout=False,
        transient=True,
    )
    bar.add_task(title, total=total, detail="")
    bar.start()
    return bar
