"""Files that a task names by checksum."""

import gzip
import json
from hashlib import sha256
from pathlib import Path

import pytest

from judgebench.registry import Registry
from judgebench.task.catalog import Catalog
from support.files import DATA, answers_file, needs_shared
from support.servers import FileServer

CONTENT = b'{"id": 0, "question": "Question 0?"}\n'
ROUTE = f"/acme/bench/{'c' * 40}/questions.jsonl"


@pytest.fixture
def upstream(serve):
    upstream = serve(FileServer({ROUTE: CONTENT}))
    facts = {"size": len(CONTENT), "sha256": sha256(CONTENT).hexdigest()}
    asset = json.dumps({"url": upstream.address + ROUTE, **facts})
    Path("t.yaml").write_text(
        f"include: single\nquestions: asset:q\nassets:\n  q: {asset}\nsample: {{}}\n"
    )
    answers_file(1)
    return upstream


def test_a_file_is_downloaded_once_and_without_the_key(cli, judge, upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    assert "1 questions are ready" in cli("fetch", "t.yaml").out
    assert judge("t.yaml", "--answers", "model.jsonl").code == 0
    [request] = upstream.requests
    assert "sk-" not in str(request.headers)


@pytest.mark.parametrize(("name", "pack"), [("any/where/else.txt", bytes), ("x.gz", gzip.compress)])
def test_a_local_copy_is_found_by_its_content(cli, judge, upstream, name, pack):
    copy = Path("mirror", name)
    copy.parent.mkdir(parents=True)
    copy.write_bytes(pack(CONTENT))
    Path("mirror/a-decoy.jsonl").write_bytes(CONTENT.replace(b"0?", b"1?"))
    assert judge("t.yaml", "--answers", "model.jsonl", "--assets", "mirror").json["warnings"] == []
    cli("fetch", "t.yaml", "--assets", "mirror")
    assert judge("t.yaml", "--answers", "model.jsonl").code == 0 and not upstream.requests


def test_a_pinned_file_that_differs_is_an_error_and_is_not_kept(judge, upstream):
    upstream.files[ROUTE] = CONTENT + b"\n"
    assert judge("t.yaml", "--answers", "model.jsonl").refused(
        "SHA-256", sha256(CONTENT).hexdigest()
    )
    upstream.files[ROUTE] = CONTENT
    assert judge("t.yaml", "--answers", "model.jsonl").code == 0


def test_data_that_cannot_be_had_is_an_error(judge, server, upstream):
    upstream.files.clear()
    assert judge("t.yaml", "--answers", "model.jsonl").refused("cannot download", "--assets")
    assert not server.requests


@needs_shared
def test_each_built_in_asset_has_the_recorded_address_and_checksum():
    pages = (DATA / "benchmarks/SOURCES.md", DATA / "judges/SOURCES.md")
    sources = [line for page in pages for line in page.read_text(encoding="utf-8").splitlines()]
    catalog = Catalog(Registry(pytest.fail).task_paths())
    assets = [
        a for name in catalog.names for a in catalog.named(name).data.get("assets", {}).values()
    ]
    assert assets
    for asset in assets:
        lines = "\n".join(line for line in sources if asset["sha256"] in line)
        if not asset["url"].startswith("hf://"):
            owner, name, commit, path = asset["url"].split("/", 6)[3:]
            assert f"{owner}/{name} @ {commit} : {path} " in lines
            continue
        owner, name, path = asset["url"].removeprefix("hf://datasets/").split("/", 2)
        if "@" in name:
            assert f"revision {name.partition('@')[2]}: `{path}` sha256" in lines
        else:
            assert f"Hub dataset {owner}/{name} : {path} " in lines
