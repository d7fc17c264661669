import os

import pytest

from judgebench.cli import main
from judgebench.data import downloads
from judgebench.engine import flow
from judgebench.files import cache_folder
from support.commands import Outcome
from support.files import DATA
from support.servers import ChatServer

if "PYTEST_XDIST_WORKER" in os.environ:  # threads that compete with other workers only spin
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

_USERS_MODELS = cache_folder("models")
_SETTINGS = (
    *("JUDGEBENCH_", "RAY_", "HF_TOKEN", "OPENAI_", "AZURE_", "ANTHROPIC_", "GEMINI_", "GOOGLE_"),
    *("OPENROUTER_", "OLLAMA_", "VLLM_", "AWS_", "CLOUD_ML_"),
)
_FROM_WEB = downloads._from_web


def _from_loopback(url, *arguments):
    if not url.startswith(("http://127.0.0.1:", "https://127.0.0.1:")):
        pytest.fail(f"The test would download {url}. It needs the fixture published_assets.")
    return _FROM_WEB(url, *arguments)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test gets its own working folder and caches, and none of the user's settings."""
    for name in list(os.environ):
        if name.startswith(_SETTINGS):
            monkeypatch.delenv(name)
    monkeypatch.setenv("JUDGEBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr(downloads, "_from_web", _from_loopback)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def cli(capsys):
    def run(*words):
        code = main([str(word) for word in words])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def serve():
    """Takes a server, and closes it after the test."""
    servers = []
    yield lambda server: servers.append(server) or server
    for server in servers:
        server.close()


@pytest.fixture
def server(serve, monkeypatch):
    """The judge behind `openai/...`."""
    server = serve(ChatServer())
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    return server


@pytest.fixture
def judge(cli, server):
    """`judgebench run --json` against that server."""

    def run(task, *words, model="judge"):
        return cli(
            "run", "--task", task, "--judge", f"openai/{model}", "--json", "--no-report", *words
        )

    return run


@pytest.fixture
def published_assets(monkeypatch):
    monkeypatch.setenv("JUDGEBENCH_ASSETS", str(DATA))


@pytest.fixture
def embedded_model(tmp_path):
    """Shares the converted model, 1 GB, with the user's own runs."""
    _USERS_MODELS.mkdir(parents=True, exist_ok=True)
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home/models").symlink_to(_USERS_MODELS)


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(flow, "LONGEST_BACKOFF", 0.02)


@pytest.fixture(scope="session")
def chromium():
    from support.browser import launched

    with launched() as browser:
        yield browser


@pytest.fixture
def visit(chromium):
    """Opens an address in a fresh profile. No page may report an error."""
    from support.browser import watched_page

    pages = []

    def open_page(address, **options):
        pages.append(watched_page(chromium, address, **options))
        return pages[-1]

    yield open_page
    problems = [problem for page in pages for problem in page.problems]
    for page in pages:
        page.context.close()
    assert not problems


def pytest_terminal_summary(terminalreporter):
    if os.environ.get("CI") and terminalreporter.stats.get("skipped"):
        terminalreporter.write_line("No test may skip in CI.", red=True)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
