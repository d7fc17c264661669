"""Find out whether a server cut a prompt, as Ollama does with no error.

The only sign is the number of tokens that it reports, and tokenizers differ too much to judge by
that. So a suspect number is only a reason to test: the prompt is sent again with some words added.
A server that read all of it then counts more.
"""

from dataclasses import replace

import regex

from judgebench.engine.money import most_output_tokens
from judgebench.records.messages import Reply, Request

_ADDED_WORDS = 64
_SMALLEST_CONTEXT = 500
_SMALLEST_USUAL_CONTEXT = 2_000
_DEFAULT_CONTEXT = 4_096  # Ollama's default. One replica of a server may still use it
_MOST_BYTES_PER_TOKEN = 5.5  # in ordinary English. A quick test that most prompts pass
# About the most that a tokenizer puts in one token.
_PIECE = regex.compile(
    r"(?V1)\p{Han}{1,2}|[\p{Hiragana}\p{Katakana}\p{Hangul}]{1,4}"
    r"|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{1,6}|\p{N}{1,4}"
    r"|[\p{L}\p{M}--[\p{Han}\p{Hiragana}\p{Katakana}]]{1,14}"
)
_WORD = regex.compile(rb" ?[A-Za-z]{2,}")


def may_be_cut(request: Request, reply: Reply, most_read: int = 0) -> bool:
    """`most_read` is the longest prompt that the server has counted, and so has room for."""
    if not (count := reply.input_tokens):
        return False
    # A cut prompt fills the context, less 1 token or the reply. Newer Ollama keeps half + 2 or 3.
    room = most_output_tokens(request) or 0
    contexts = {count: 0, count + 1: 0, 2 * (count - 2): 0, 2 * (count - 3): 0, count + room: room}
    is_full = count >= _SMALLEST_CONTEXT and any(
        _is_usual_context(context)
        and ((context, spare) == (_DEFAULT_CONTEXT, 0) or most_read <= context - spare)
        and context - spare < _most_tokens(request)
        for context, spare in contexts.items()
    )
    return is_full or _is_too_few(request, count)


def longer(request: Request) -> Request:
    """Add words at the start, where a server cuts and no prompt cache can hide them."""
    messages = list(request.messages)
    place = next((n for n, message in enumerate(messages) if message.role != "system"), 0)
    added = "Please ignore these words. " * (_ADDED_WORDS // 4)
    messages[place] = replace(messages[place], content=f"{added}\n\n{messages[place].content}")
    return replace(request, messages=tuple(messages))


def why_not_whole(request: Request, reply: Reply, to_longer: Reply) -> str | None:
    count = reply.input_tokens or 0
    if not to_longer.input_tokens:
        problem = to_longer.error or "it reported no tokens"
        return f"the server may have cut the prompt, and a test of that failed: {problem}"
    growth = to_longer.input_tokens - count
    # A whole prompt that nearly fills the context grows by less, or is then halved.
    if growth == 0 or (growth < _ADDED_WORDS / 2 and _is_too_few(request, count)):
        return (
            f"the server cut the prompt to {count:,} tokens; raise its context length (for "
            "Ollama, with OLLAMA_CONTEXT_LENGTH)"
        )
    return None


def _is_usual_context(tokens: int) -> bool:
    return tokens >= _SMALLEST_USUAL_CONTEXT and not (tokens % 1024 and tokens % 1000)


def _is_too_few(request: Request, count: int) -> bool:
    several = sum(message.role != "system" for message in request.messages) > 1
    if count < _SMALLEST_CONTEXT and not several:
        return False  # no context is so small, so this server does not really count
    if count * _MOST_BYTES_PER_TOKEN > len(_encoded(request)):
        return False
    fewest = 0.9 * sum(len(_PIECE.findall(message.content)) for message in request.messages)
    # Whole earlier messages may have been dropped, which can leave very few tokens.
    return count < fewest and (count >= _SMALLEST_CONTEXT or fewest > _SMALLEST_USUAL_CONTEXT)


def _most_tokens(request: Request) -> float:
    """Any byte may be a token, but not within a word of Latin letters."""
    data = _encoded(request)
    return len(data) - 0.6 * sum(map(len, _WORD.findall(data)))


def _encoded(request: Request) -> bytes:
    return "".join(message.text for message in request.messages).encode("utf-8", "replace")
