"""Scripts that answer a prompt with the reply that a judge really gave to it."""

import re
from hashlib import sha256

import judgebench
from judgebench.testing import ScriptedJudge
from support.files import JUDGES, WILD, expected, read_json, read_jsonl

ANSWERS_13B = WILD / "answers/llava-v1.5-13b.jsonl"


def digest(text):
    return sha256(text.encode()).hexdigest()


def upstream_requests():
    return expected(WILD)["requests_for_answers/llava-v1.5-13b.jsonl"]


def review_file(run):
    return WILD / f"reviews/llava-v1.5-13b-eval{run}.jsonl"


def recorded_reviews(run):
    texts = (row["content"] for row in read_jsonl(review_file(run)))
    reviews = dict(zip(upstream_requests()["user_prompt_sha256"], texts, strict=True))
    return lambda request: reviews[digest(request.prompt)]


def replaying(name, script):
    """A judge in this process, whose script is given the last message's text."""
    return ScriptedJudge(lambda request: script(request.messages[-1].content), name)


def run(task, judge, **options):
    """With no folder and no cache, which a replay of thousands of calls does not need."""
    return judgebench.run(
        task, judge=judge, quiet=True, **{"output": False, "cache": False, **options}
    )


LLMBAR_SUBSETS = ("Natural", "Neighbor", "GPTInst", "GPTOut", "Manual")


def llmbar_rows(judge, strategy):
    files = (
        JUDGES / f"llmbar/{subset}/{judge}/{strategy}/result.json" for subset in LLMBAR_SUBSETS
    )
    return [row for file in files if file.exists() for row in read_json(file)]


def llmbar_judge(name, strategy, stored=False):
    """Knows a request by the instruction and outputs in it, and refuses one without its aids."""
    by_shown, aids = {}, {}
    for row in llmbar_rows(name, strategy):
        written = [stage[0] for stage in row["results"] if isinstance(stage, list)]
        aids.setdefault(row["input"].strip(), written)  # one instruction now gets one checklist
        stages = [stage for stage in row["results"] if isinstance(stage, dict)]
        for swap, (a, b) in ((False, "12"), (True, "21")):
            outputs = f"# Output (a):\n{row['output_' + a]}\n\n# Output (b):\n{row['output_' + b]}"
            shown = f"{row['input']}\n\n{outputs}"
            games = [stage[f"swap = {swap}"] for stage in stages]
            kept = [{a: "Output (a)", b: "Output (b)"}.get(game["winner"], "") for game in games]
            by_shown[shown] = kept if stored else [game["completion"][0] for game in games]

    def script(request):
        text, step = request.messages[-1].content, request.step
        if step == "reference":
            return aids[text][1]
        asked = text.partition("# Instruction:\n")[2]
        if step == "checklist":
            return aids[asked.rpartition("\n\n# Requirements")[0].strip()][0]
        assert all(aid in text for aid in aids[asked.partition("\n\n# Output (a):")[0].strip()])
        shown = re.split(r"\n\n# (?:Which is|Decision|Debate|Questions about)", asked)[0]
        return by_shown[shown][bool(step)]

    return ScriptedJudge(script, name)


def prd_judge(name, stored=False):
    """With `stored`, it says the score that the authors kept, and not the text that they got."""
    questions = read_jsonl(JUDGES / "prd/prompts/vicuna_questions.jsonl")
    ids = {row["text"]: row["question_id"] for row in questions}
    reviews = {
        (
            re.match(r"answer_(.*)-vs-answer_(.*)-\w+-reviewer", file.name).groups(),
            row["question_id"],
        ): row
        for file in (JUDGES / f"prd/ratings-{name}").iterdir()
        for row in read_jsonl(file)
    }

    def script(request):
        asked = (
            request.messages[-1].content.removeprefix("[Question]\n").partition("\n\n[The Start")[0]
        )
        review = reviews[request.order, ids[asked]]
        return str(review["score"]) if stored else review["text"]

    return ScriptedJudge(script, name)
