"""The judge that needs no key and no server: Flan-T5 base on CTranslate2."""

import asyncio
import os
import shutil
import sys
from pathlib import Path
from typing import Any, Literal

from judgebench import Backend, CallError, InputError, Reply, Request
from judgebench.files import cache_folder

REPOSITORY = "google/flan-t5-base"
REVISION = "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"
_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_UNKNOWN_TOKEN = 2
_MOST_UNKNOWN = 0.1  # of the letters. English text may quote a few words in another script
_ON_SINGLE_ANSWERS = (
    "On single answers the embedded judge is only a little better than chance: Spearman 0.27 "
    "against GPT-4's MT-Bench scores."
)
_MEASURED = {
    "single": _ON_SINGLE_ANSWERS,
    "mt_bench": _ON_SINGLE_ANSWERS,
    "llava_bench": (
        "On LLaVA-1.5 7B's answers, which its method was not chosen on, the embedded judge gets "
        "Spearman 0.76 against GPT-4's scores, and length alone gets 0.19."
    ),
    "vicuna_bench": (
        "On Vicuna-80, which its method was not chosen on, the embedded judge gets Spearman 0.35 "
        "against GPT-4's scores, and length alone gets 0.38."
    ),
    "correctness": (
        "On correctness the embedded judge's balanced accuracy is 91% on HaluEval's short answers, "
        "where length alone gets 86%. With FaithBench's long texts as references it is 45%, and "
        "chance is 50%."
    ),
    "faithfulness": (
        "On faithfulness the embedded judge's balanced accuracy is 81% on HaluEval's short "
        "answers, where length alone gets 86%. On FaithBench's summaries it is 51%, and chance "
        "is 50%."
    ),
}


class EmbeddedBackend(Backend):
    """Gives the probabilities of labels as the first token, and no text.

    `checkpoint` is a folder with a copy of the Hub's files, for a machine without a network.
    `precision=int8` is about twice as fast, and gives slightly different probabilities.
    """

    writes = False
    free = True
    most_in_flight = 1  # one call already uses every core
    caveat = (
        "The embedded judge is a quick screen. Its figures are not comparable with published "
        "ones; for those, use --judge openai/MODEL."
    )
    task_caveats = _MEASURED

    def __init__(
        self,
        max_input_tokens: int = 2048,
        checkpoint: Path | None = None,
        precision: Literal["float32", "int8"] = "float32",
    ) -> None:
        if max_input_tokens < 64:
            raise InputError("max_input_tokens must be at least 64.")
        self.identity = f"{REPOSITORY}@{REVISION} {precision} {max_input_tokens}"
        self._limit = max_input_tokens
        self._checkpoint, self._precision = checkpoint, precision

    def prepare(self) -> None:
        import ctranslate2
        from tokenizers import Tokenizer

        folder = _converted_model(self._checkpoint)
        tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        given = os.environ.get("OMP_NUM_THREADS", "")
        threads = int(given) if given.isdigit() else min(os.cpu_count() or 1, 8)
        self._model = ctranslate2.Translator(
            str(folder), compute_type=self._precision, intra_threads=threads
        )

    async def complete(self, request: Request) -> Reply:
        if not request.labels:
            raise CallError("stop", "it cannot write. Use --judge openai/MODEL for this task.")
        return await asyncio.to_thread(self._reply, request)

    def _reply(self, request: Request) -> Reply:
        import numpy as np

        prompt = "\n\n".join(message.content for message in request.messages)
        tokens = self._encode(prompt)
        if len(tokens) > self._limit:
            raise CallError(
                "fail",
                f"the prompt is over {self._limit:,} tokens; raise max_input_tokens in "
                "--judge-args, or use a larger judge",
            )
        letters = list(filter(str.isalpha, prompt))
        unknown = {x for x in set(letters) if _UNKNOWN_TOKEN in self._encode(x)}
        if sum(map(unknown.__contains__, letters)) > _MOST_UNKNOWN * len(letters):
            raise CallError("fail", "the embedded judge cannot read the script of this prompt")
        [result] = self._model.translate_batch(
            [list(map(str, tokens))],
            beam_size=1,
            max_input_length=0,
            min_decoding_length=1,
            max_decoding_length=1,
            return_logits_vocab=True,
        )
        logits = np.array(result.logits[0][0], dtype=np.float64).ravel()
        logits -= np.logaddexp.reduce(logits)
        logprobs = {label: float(logits[self._label_token(label)]) for label in request.labels}
        text = max(logprobs, key=logprobs.__getitem__)
        return Reply(text, "stop", REPOSITORY, len(tokens), 1, logprobs)

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text.encode("utf-8", "replace").decode()).ids)

    def _label_token(self, label: str) -> int:
        *tokens, _end = self._encode(label)
        if len(tokens) != 1:
            raise CallError(
                "stop", f"the label {label!r} is not a single token. Use a common word."
            )
        return tokens[0]


def _converted_model(checkpoint: Path | None) -> Path:
    """Convert once. The folder appears whole or not at all, even if two runs start together."""
    from filelock import FileLock

    folder = cache_folder("models") / f"flan-t5-base-{REVISION[:12]}"
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            _convert(checkpoint or _download(), folder)
    return folder


def _convert(checkpoint: Path, folder: Path) -> None:
    from judgebench_plugins.backends.t5_conversion import convert

    if absent := [name for name in _FILES if not (checkpoint / name).is_file()]:
        raise InputError(f"{checkpoint} lacks {', '.join(absent)} of {REPOSITORY}.")
    print("Converting the embedded judge; this happens once.", file=sys.stderr)
    scratch = folder.with_suffix(".partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        scratch.mkdir()
        convert(checkpoint, scratch)
        shutil.copyfile(checkpoint / "tokenizer.json", scratch / "tokenizer.json")
        scratch.rename(folder)
    except OSError as error:
        raise InputError(f"cannot write the embedded judge (1 GB) to {folder}: {error}") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _download() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(REPOSITORY, _FILES[-1], revision=REVISION), str):
        print(f"Downloading the embedded judge, {REPOSITORY} (1 GB), once.", file=sys.stderr)
    try:
        paths: list[Any] = [hf_hub_download(REPOSITORY, name, revision=REVISION) for name in _FILES]
    except Exception as error:
        raise InputError(
            f"cannot download the embedded judge, {REPOSITORY}: {str(error).splitlines()[0]}\n"
            "Without a network, copy that repository here and add --judge-args checkpoint=FOLDER."
        ) from error
    return Path(paths[0]).parent
