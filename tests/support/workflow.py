"""Plays a job of GitHub Actions on the repository in the working folder, with real bash and git."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp


def git(*words):
    person = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *person, *words], check=True, capture_output=True, text=True)
    return done.stdout.strip()


class Runner:
    """Of the actions, only the cache of runs is played. The commit before stands for main."""

    def __init__(self, job, scratch):
        self._job, self._scratch, self.cache = job, scratch, {}

    def passes(self, event):
        self._temp, self.log, self.summary = Path(mkdtemp(dir=self._scratch)), "", ""
        self._work = self._temp / "work"
        git("clone", "--depth=2", Path.cwd().as_uri(), self._work)
        self._values = {"github.sha": git("rev-parse", "HEAD"), "github.workspace": self._work}
        is_passing = True
        for step in self._job["steps"]:
            condition = step.get("if", "")
            is_due = is_passing or re.search(r"always\(\)|!cancelled\(\)", condition)
            if is_due and re.findall(r"event_name == '(\w+)'", condition) in ([], [event]):
                is_passing &= self._play(step)
        return is_passing

    def _filled(self, text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda name: str(self._values.get(name[1], "")), text)

    def _play(self, step):
        if "cache" in step.get("uses", "") and "restore-keys" not in step["with"]:
            path, key = self._work / step["with"]["path"], self._filled(step["with"]["key"])
            if "/save" in step["uses"] and key.startswith("run-"):
                self.cache[key] = path
            elif key in self.cache:
                shutil.copytree(self.cache[key], path)
        if step.get("run", "pip ").startswith("pip "):
            return True
        files = {name: self._temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        env = {name: self._filled(value) for name, value in self._job["env"].items()}
        env |= {"GITHUB_WORKSPACE": self._work, "RUNNER_TEMP": self._temp, **files}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-ec", step["run"]],
            cwd=self._work,
            env={**os.environ, **env},
            capture_output=True,
            text=True,
        )
        self.log += done.stdout + done.stderr
        self.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        for name, value in re.findall(r"(\w+)=(.*)", files["GITHUB_OUTPUT"].read_text()):
            self._values[f"steps.{step['id']}.outputs.{name}"] = value
        return done.returncode == 0
