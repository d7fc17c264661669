"""Scripts that answer a prompt with the reply that GPT-4 really gave to it."""

from hashlib import sha256

from support.files import WILD, expected, read_jsonl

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
