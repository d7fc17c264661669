"""Files that a task names by checksum."""

import gzip
import json
import re
import socketserver
import ssl
import subprocess
import threading
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import pytest

from judgebench import InputError
from judgebench.data import downloads
from judgebench.data.assets import AssetStore
from judgebench.files import cache_folder
from judgebench.hooks.registry import Registry
from judgebench.task.catalog import Catalog
from judgebench.task.spec import Asset
from judgebench.terminal import Reporter
from support.files import DATA, SHARED, answers_file, needs_shared
from support.hub_server import spoiled
from support.servers import FileServer, Response, Server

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


class FlakyServer(Server):
    """Gives each of `faults` once, and then the file."""

    def __init__(self, *faults, content=CONTENT):
        super().__init__()
        self.faults, self.content = list(faults), content
        self.url = f"{self.address}/questions.jsonl"

    def handle(self, request):
        self.requests.append(request)
        return self.faults.pop(0) if self.faults else Response(200, self.content)


class RawServer(socketserver.TCPServer):
    """Sends the same bytes on every connection, and hangs up."""

    def __init__(self, reply, tls=None):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                self.request.recv(65536)
                self.request.sendall(reply)

        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_address[1]}/questions.jsonl"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


CUT = spoiled(Response(200, CONTENT), "cut")
NOW = 1_445_412_450  # 21 Oct 2015 07:27:30 GMT


@pytest.fixture
def waits(monkeypatch):
    """The seconds that downloads would have slept."""
    waits = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr(downloads, "time", SimpleNamespace(time=lambda: NOW))
    return waits


def fetched(url, checked=True, reporter=None):
    store = AssetStore([], reporter or Reporter())
    asset = Asset(url=url, size=len(CONTENT), sha256=sha256(CONTENT).hexdigest())
    return (store.pinned(asset) if checked else store.unpinned(url)).read_bytes()


def stored_files():
    return [path for path in cache_folder("assets").rglob("*") if path.is_file()]


@pytest.mark.parametrize("checked", [True, False])
def test_a_download_that_is_always_cut_off_is_an_error_and_is_not_kept(serve, waits, checked):
    upstream = serve(FlakyServer(*[CUT] * 6))
    with pytest.raises(InputError, match=r"cut off.*tried 6 times"):
        fetched(upstream.url, checked)
    assert waits == [1, 2, 4, 8, 16] and not stored_files()
    assert fetched(upstream.url, checked) == CONTENT


@pytest.mark.parametrize("framing", [b"\r\n", b"transfer-encoding: chunked\r\n\r\n20\r\n"])
def test_a_cut_is_noticed_without_a_content_length(serve, waits, framing):
    upstream = serve(RawServer(b"HTTP/1.1 200 OK\r\n" + framing + CONTENT[:9]))
    with pytest.raises(InputError, match="cut off"):
        fetched(upstream.url)
    assert not stored_files()


@pytest.mark.parametrize(
    ("fault", "wait"),
    [
        (Response(429, "", {"retry-after": "7"}), 7),
        (Response(429, "", {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}), 30),
        (Response(429, "", {"retry-after": "soon"}), 1),
        (Response(503), 1),
        (CUT, 1),
        (None, 1),
    ],
)
def test_a_passing_failure_is_retried_after_the_wait_that_is_asked_for(serve, waits, fault, wait):
    assert fetched(serve(FlakyServer(fault)).url) == CONTENT and waits == [wait]


@pytest.mark.parametrize(
    ("fault", "said"),
    [(Response(429, "", {"retry-after": "3600"}), "wait 3,600 seconds"), (Response(403), "403")],
)
def test_a_failure_that_will_not_pass_soon_is_not_retried(serve, waits, fault, said):
    with pytest.raises(InputError, match=said):
        fetched(serve(FlakyServer(fault)).url)
    assert not waits


def test_a_complete_file_that_differs_is_a_warning_and_is_downloaded_once(serve):
    upstream, reporter = serve(FlakyServer(content=b"shorter")), Reporter()
    assert fetched(upstream.url) == fetched(upstream.url, reporter=reporter) == b"shorter"
    [warning] = reporter.warnings
    assert "CHECKSUM MISMATCH" in warning and len(upstream.requests) == 1


def test_a_redirect_is_followed_and_a_gzip_file_stays_as_it_is_stored(serve):
    packed = gzip.compress(CONTENT)
    storage = serve(FlakyServer(Response(200, packed, {"content-encoding": "gzip"})))
    upstream = serve(FlakyServer(Response(302, "", {"location": storage.url})))
    assert fetched(upstream.url, checked=False) == packed


def test_the_proxy_variables_are_followed(serve, monkeypatch):
    upstream, proxy = serve(FlakyServer()), serve(FlakyServer(content=b"by proxy"))
    monkeypatch.setenv("all_proxy", proxy.address)
    for name in ("http_proxy", "no_proxy"):
        monkeypatch.setenv(name, "")
    assert fetched(upstream.url, checked=False) == b"by proxy"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert fetched(upstream.url) == CONTENT


def test_a_certificate_is_checked_against_ssl_cert_file(serve, waits, monkeypatch):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), check=True, capture_output=True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    reply = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(CONTENT), CONTENT)
    upstream = serve(RawServer(reply, tls))
    with pytest.raises(InputError, match="certificate"):
        fetched(upstream.url)
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    assert fetched(upstream.url) == CONTENT and not waits


def test_a_local_image_is_found_whatever_the_revision_in_its_address():
    copy = Path("mirror/pictures/images/1.gif")
    copy.parent.mkdir(parents=True)
    copy.touch()
    store = AssetStore([Path("mirror")], Reporter()).offline
    assert store.unpinned(f"hf://datasets/acme/pictures@{'c' * 40}/images/1.gif") == copy


@needs_shared
def test_each_built_in_asset_has_the_recorded_address_and_checksum():
    pages = [DATA / f"{folder}/SOURCES.md" for folder in ("benchmarks", "judges", "recent")]
    recent = (SHARED / "PROTOCOLS-RECENT.md").read_text(encoding="utf-8")
    sources = [line for page in pages for line in page.read_text(encoding="utf-8").splitlines()]
    catalog = Catalog(Registry(pytest.fail).task_paths())
    assets = [
        a for name in catalog.names for a in catalog.named(name).data.get("assets", {}).values()
    ]
    assert assets
    for asset in assets:
        lines = "\n".join(line for line in sources if asset["sha256"] in line)
        if re.search("o200k_base|gemini-2.0-flash-001|/hle/|/multi-challenge/", asset["url"]):
            continue  # their tasks' pages say where these checksums are from
        if re.search(rf"{asset.get('size')}\W+{asset['sha256']}", recent):
            file = re.split("[/=]", asset["url"])[-1].removesuffix(".jsonl")
            assert all(part in recent for part in (file, *re.findall("[0-9a-f]{40}", asset["url"])))
            continue
        if not asset["url"].startswith("hf://"):
            owner, name, commit, path = asset["url"].split("/", 6)[3:]
            assert f"{owner}/{name} @ {commit} : {path} " in lines
            continue
        owner, name, path = asset["url"].split("/", 5)[3:]
        name, _, revision = name.partition("@")
        if " revision " in lines:
            assert f"revision {revision}: `{path}` sha256" in lines
        else:  # the copy is from a mirror, and its revision is not recorded
            assert f" {owner}/{name} : {path} " in lines
