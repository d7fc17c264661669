"""Have `--model` write its answers, on the same engine and cache as the judge's calls."""

from itertools import count

from judgebench.cases import Item
from judgebench.engine.endpoint import Endpoint
from judgebench.judge import ABNORMAL_ENDS, Steps
from judgebench.messages import Message, Request
from judgebench.task.spec import Generation


def model_name(model: Endpoint) -> str:
    return model.model or model.name


def answer(item: Item, model: Endpoint, settings: Generation) -> Steps[str]:
    """Add the model's answers to `item`, turn by turn. Returns why it ended early, or nothing."""
    params = settings.params()
    if exception := settings.by_category.get(str(item.fields.get("category"))):
        params |= exception.params()
    params = model.merged_params(params)
    messages = [Message("system", settings.system)] if settings.system else []
    messages += [Message(m["role"], m["content"]) for m in item.fields.get("history", ())]
    name = model_name(model)
    item.answers[name] = ()
    for turn, question in enumerate(item.questions):
        images = (item.image,) if item.image and turn == 0 else ()
        messages.append(Message("user", question, images))
        for attempt in count():
            [reply] = yield [Request(tuple(messages), params, attempt=attempt, to=model.address)]
            # A refusal is an answer, and so is a text cut short. One cut before its start is not.
            if not reply.error and (reply.text or reply.finish_reason not in ABNORMAL_ENDS):
                break
            if not reply.cached:  # a rerun tries again
                return reply.error or ABNORMAL_ENDS[str(reply.finish_reason)]
        messages.append(Message("assistant", reply.text))
        item.answers[name] += (reply.text,)
    return ""
