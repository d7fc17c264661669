"""Run judgebench as its users do, and look at what came out."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def counts(self):
        return self.json["counts"]

    def row(self, metric, model=None, group="all"):
        [row] = [
            row
            for row in self.json["metrics"]
            if (row["metric"], row["group"]) == (metric, group) and model in (None, row["model"])
        ]
        return row

    def value(self, metric, model=None, group="all"):
        return self.row(metric, model, group)["value"]

    def refused(self, *phrases):
        """Exit 2, with one message that holds each phrase."""
        assert self.code == 2, self.err
        assert self.err.count("error:") == 1 and "Traceback" not in self.err, self.err
        for phrase in phrases:
            assert phrase in self.err, self.err
        return True


def start(*words, env=None, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "judgebench", *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **(env or {})},
        **options,
    )


def finish(process):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    return Outcome(process.returncode, out, err)


def in_subprocess(*words, **options):
    return finish(start(*words, **options))


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
