"""Local folders of the real `datasets`."""

import json
import shutil
from base64 import b64encode
from pathlib import Path

import datasets
import pytest

from support.files import ROOT, write_jsonl

PNG = (ROOT / "tasks/llava_bench/sample/shapes/house.png").read_bytes()
CARD = """---
configs:
- config_name: easy
  data_files: [{split: dev, path: easy/dev.jsonl}, {split: test, path: easy/test.jsonl}]
- config_name: hard
  data_files: [{split: test, path: "%s"}]
---
"""


def split(name, **columns):
    return datasets.Dataset.from_dict(
        {"id": [1], "question": [f"{name}?"], "answer": ["007"], **columns}
    )


def repository(folder="repo", hard="hard/test.csv"):
    for name in ("easy/dev", "easy/test"):
        write_jsonl(f"{folder}/{name}.jsonl", split(name))
    Path(folder, "hard").mkdir()
    Path(folder, "hard/test.csv").write_text("id,question,answer\n1,hard/test?,007\n")
    Path(folder, "README.md").write_text(CARD % hard)
    return folder


def was_asked(server, *texts):
    [request] = server.requests
    server.requests.clear()
    return all(text in json.dumps(request.body) for text in texts)


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("is_list", [False, True])
def test_a_saved_dataset_keeps_its_images_and_is_not_written_to(judge, server, is_list):
    cell, kind = {"bytes": PNG, "path": None}, datasets.Image()
    saved = split("saved", image=[[cell] if is_list else cell])
    saved.cast_column("image", datasets.List(kind) if is_list else kind).save_to_disk("mine")
    before = files_of("mine")
    outcome = judge("single", "--answers", "mine", "--set", "prompt.image=true")
    assert outcome.value("mean_score", "mine") == 7 and files_of("mine") == before
    assert was_asked(server, "saved?", b64encode(PNG).decode())


def test_a_split_is_named_wherever_a_source_is(judge, server):
    datasets.DatasetDict(train=split("train"), test=split("test")).save_to_disk("both")
    assert judge("single", "--answers", "both").refused("train, test", "--answers", "both:test")
    assert judge("single", "--answers", "both:tset").refused("Did you mean test?")
    assert judge("single", "--answers", "both/test:train").refused("has no splits")
    assert judge("single", "--answers", "both:train").value("mean_score", "both") == 7
    assert was_asked(server, "train?")
    answers = write_jsonl("a.jsonl", [{"id": 1, "answer": "Mine."}])
    Path("t.yaml").write_text("include: single\nquestions: both:test")
    for words in (("t.yaml",), ("single", "--data", "both:test")):
        assert judge(*words, "--answers", answers, "--no-cache").code == 0
        assert was_asked(server, "test?", "Mine.")


def test_a_repositorys_card_says_which_files_are_read(judge, server):
    repository()
    assert judge("single", "--answers", "repo").refused("easy/dev, easy/test, hard/test")
    for part in ("easy/dev", "hard/test"):
        assert judge("single", "--answers", f"new=repo:{part}").value("mean_score", "new") == 7
        assert was_asked(server, f"{part}?", "007")


def test_a_snapshot_of_links_with_no_card_is_not_read_as_one_split(judge, server):
    home = Path("datasets--acme--quiz")
    (snapshot := home / "snapshots/abc").mkdir(parents=True)
    for name in ("train", "test"):
        split(name).to_parquet(home / "blobs" / name)
        (snapshot / f"{name}.parquet").symlink_to(f"../../blobs/{name}")
    assert judge("single", "--answers", snapshot).refused("train, test")
    assert judge("single", "--answers", f"{snapshot}:test").code == 0 and was_asked(server, "test?")


def test_a_repository_of_image_files_is_read_by_the_library(judge, server):
    write_jsonl("repo/test/metadata.jsonl", split("picture", file_name=["a.png"]))
    for name in "ab":
        Path(f"repo/test/{name}.png").write_bytes(PNG)
    Path("repo/README.md").write_text("---\npretty_name: Houses\n---\n")
    assert judge("single", "--answers", "repo", "--set", "prompt.image=true").code == 0
    assert was_asked(server, "picture?", b64encode(PNG).decode())


def test_a_changed_folder_is_another_run(judge):
    for name in ("old", "new"):
        shutil.rmtree("mine", ignore_errors=True)
        split(name).save_to_disk("mine")
        judge("single", "--answers", "mine", "--output", name)
    prints = {json.loads(Path(x, "run.json").read_text())["fingerprint"] for x in ("old", "new")}
    assert len(prints) == 2


def test_no_script_is_run(judge, server):
    Path(repository(), "repo.py").write_text("open('ran', 'w')")
    assert judge("single", "--answers", "repo:hard/test").refused("never run")
    assert not Path("ran").exists()


@pytest.mark.parametrize("path", ["../other.jsonl", ".hidden.jsonl", "http://127.0.0.1:9/a.jsonl"])
def test_a_card_names_no_file_outside_its_folder(judge, server, path):
    repository(hard=path)
    for file in ("other.jsonl", "repo/.hidden.jsonl"):
        write_jsonl(file, split("secret"))
    assert judge("single", "--answers", "repo:hard/test").refused("hidden or outside")


def test_a_link_in_a_tasks_dataset_is_no_way_out(judge):
    link = Path(repository("task/repo"), "easy/dev.jsonl")
    link.rename("other.jsonl")
    link.symlink_to(Path("other.jsonl").absolute())
    Path("task/t.yaml").write_text("include: single\nquestions: repo:easy/dev")
    assert judge("task/t.yaml", "--model", "openai/m").refused("outside the task's folder")


@pytest.mark.parametrize("other", ["more.jsonl", "more.csv"])
def test_a_file_that_is_in_no_split_stops_the_run(judge, other):
    write_jsonl("mine/test_1.jsonl", split("first"))
    Path("mine", other).write_text("question,answer\nQ?,A\n")
    Path("mine/README.md").write_text("---\npretty_name: Mine\n---\n")
    assert judge("single", "--answers", "mine").refused(other, "none of its splits")


@pytest.mark.parametrize("is_link", [False, True])
def test_a_download_that_was_cut_short_stops_the_run(judge, is_link):
    split("first").to_parquet("mine/data/test-00000-of-00002.parquet")
    if is_link:
        Path("mine/data/test-00001-of-00002.parquet").symlink_to("nowhere")
    assert judge("single", "--answers", "mine").refused("Download it again")
