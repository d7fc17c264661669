"""The state of the git repository that a run is made in."""

import subprocess
from hashlib import sha256
from pathlib import Path

from judgebench.records.results import Commit


def commit_in(folder: Path) -> Commit | None:
    """None outside a repository, before its first commit, or if git is not installed."""
    last = _git(folder, "log", "-1", "--no-show-signature", "--format=%H %s")
    if not last:
        return None
    commit, _, subject = last.decode(errors="replace").strip().partition(" ")
    changes = _git(folder, "status", "--porcelain", "--untracked-files=no")
    return {"commit": commit, "subject": subject, "dirty": bool(changes)}


def state_of(folder: Path) -> str:
    """Changes with each commit, and with each edit to a tracked file."""
    diff = _git(folder, "diff", "HEAD", "--no-ext-diff", "--no-textconv", "--full-index")
    return sha256(_git(folder, "rev-parse", "HEAD") + diff).hexdigest()


def _git(folder: Path, *words: str) -> bytes:
    command = ["git", "--no-optional-locks", "-C", str(folder), *words]
    try:
        return subprocess.run(command, capture_output=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return b""
