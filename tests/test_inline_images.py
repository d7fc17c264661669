"""Images that a row holds itself, as `data:` URIs."""

import csv
import json
from base64 import b64decode, b64encode
from pathlib import Path

import pytest
from playwright.sync_api import expect

import judgebench
from support import labelling
from support.browser import opened_report
from support.files import ROOT, write_jsonl

PNG = (ROOT / "tasks/llava_bench/sample/shapes/house.png").read_bytes()
BASE64 = b64encode(PNG).decode()
URI = f"data:image/png;base64,{BASE64}"
SHOWN = ("--set", "prompt.image=true")


def asked(*parts, **beside):
    content = [{"type": "text", "text": "What is it?"}, *parts]
    return {"question": [{"role": "user", "content": content, **beside}]}


def forms(uri):
    return {
        "a column": {"image": uri},
        "a list": {"image": [uri]},
        "a list in a cell": {"image": json.dumps([uri])},
        "an object": {"image": {"url": uri}},
        "chat completions": asked({"type": "image_url", "image_url": {"url": uri}}),
        "Responses": asked({"type": "input_image", "image_url": uri}),
        "a part's own key": asked({"type": "image", "image": uri}),
        "beside the content": asked(images=[uri]),
    }


def rows(*changes):
    plain = {"question": "What is it?", "answer": "A house."}
    return write_jsonl("a.jsonl", ({"id": n, **plain, **one} for n, one in enumerate(changes)))


def images_in(request):
    parts = request.prompt if isinstance(request.prompt, list) else ()
    return [part["image_url"]["url"] for part in parts if "image_url" in part]


FORMS = forms(URI) | {
    "plain base64": {"image": BASE64},
    "a wrong type, and line breaks": {
        "image": f"data:image/jpeg;base64,{BASE64[:76]}\n{BASE64[76:]}"
    },
}


def test_every_form_reaches_the_judge_and_the_model(judge, server):
    file = rows(*FORMS.values())
    assert judge("single", "--answers", file, *SHOWN, "--no-cache").code == 0
    assert server.requests and all(images_in(one) == [URI] for one in server.requests)
    server.requests.clear()
    assert judge("single", "--data", file, "--model", "openai/m").counts["judged"] == len(FORMS)
    to_model = [images_in(one) for one in server.requests if one.body["model"] == "m"]
    assert to_model and all(images == [URI] for images in to_model)


def test_the_judge_goes_without_an_image_only_if_the_task_and_the_cell_say_so(judge, server):
    cells = ({"question": f"Q{n}?", "image": x} for n, x in enumerate(("", None, [], URI)))
    words, optional = ("single", "--answers", rows(*cells)), ("--set", "prompt.image=optional")
    assert judge(*words, *SHOWN).refused("has no `image`", "prompt.image=optional")
    assert judge(*words, "--set", "prompt.image=maybe").refused("prompt.image: ")
    assert judge(*words, *optional).code == 0
    assert sorted(map(images_in, server.requests)) == [[], [], [], [URI]]
    assert judge("single", "--answers", rows({"image": URI}, {}), *optional).refused("has no")


BROKEN = {
    **{name: (row, "cut off") for name, row in forms(URI[:-5] + "A" * 200_000).items()},
    "not base64": ({"image": "data:image/svg+xml," + "<g/>" * 9000}, "not in base64"),
    "no image": ({"image": "data:image/png;base64," + "A" * 40_000}, "not a JPEG"),
    "no name": ({"image": "x" * 40_000}, "neither"),
    "two": ({"image": [URI, URI]}, "lists 2 images"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_one_is_a_short_error_before_any_call(judge, server, name):
    row, phrase = BROKEN[name]
    outcome = judge("single", "--data", rows({"image": URI}, row), "--model", "openai/m")
    assert outcome.refused("a.jsonl:2", phrase) and len(outcome.err) < 600 and not server.requests


def test_the_folder_and_the_report_hold_the_picture_and_not_its_text(cli, server):
    with Path("a.csv").open("w", newline="") as file:
        cells = [("question", "answer", "image"), ("Q?", "A.", URI), ("R?", "B.", URI[:-5])]
        csv.writer(file).writerows(cells)
    words = ("--answers", "a.csv", "--judge", "openai/j", "--output", "out")
    outcome = cli("run", "--task", "single", *words)
    assert outcome.code == 0 and "will lack 1 image" in outcome.err
    assert [path.read_bytes() for path in Path("out/images").iterdir()] == [PNG]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert b64decode(page.partition('data-type="image/png">')[2].partition("<")[0]) == PNG
    assert not any(BASE64[:40] in path.read_text() for path in Path("out").glob("*.json*"))


def test_a_function_gets_the_uri_that_it_asks_for(server):
    def app(question, image):
        return str(image == URI)

    data = [{"question": "Q?", "image": URI}]
    judgebench.run("single", data=data, model=app, judge="openai/j", output="out")
    assert "<answer>\nTrue" in server.requests[0].prompt
    assert BASE64[:40] not in Path("out/items.jsonl").read_text()


@pytest.mark.browser
def test_the_report_and_the_labelling_page_draw_it(server, visit):
    judgebench.run("single", answers=rows({"image": URI}), judge="openai/j", output="out")
    report = opened_report(visit, "out/report.html")
    report.click(".case summary")
    with labelling.servers() as started:
        for page in (report, visit(started().url)):
            expect(page.locator("img.picture")).to_have_js_property("naturalWidth", 192)
            assert BASE64[:20] not in page.inner_text("body")
