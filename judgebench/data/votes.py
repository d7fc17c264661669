"""Items from a file of votes, whose rows bring their own conversations and labels."""

from collections.abc import Iterator, Mapping
from itertools import islice

from judgebench.data import sharing
from judgebench.data.chats import in_turns, messages_in
from judgebench.data.entries import Entry
from judgebench.data.row_filter import RowFilter
from judgebench.data.task_data import TaskData
from judgebench.errors import InputError
from judgebench.records.cases import Item, Judgment
from judgebench.records.outcomes import Outcome
from judgebench.records.rows import Row
from judgebench.records.transcripts import answer_in
from judgebench.store import ById

_BATCH = 2_000


def item_of_conversations(row: Row, id_: str, columns: Mapping[str, str]) -> Item:
    """The item of one vote. `columns` names the column of each model's conversation."""
    entries = {model: _conversation(row, column) for model, column in columns.items()}
    if len({entry.questions for entry in entries.values()}) > 1:
        raise InputError(f"{row.where}: the two conversations do not have the same user messages.")
    return sharing.shared_item(id_, entries)


def _conversation(row: Row, column: str) -> Entry:
    history, turns = in_turns(messages_in(row, column))
    is_answered = turns and any(message.role == "assistant" for message in turns[-1])
    if not is_answered or any(message.role == "user" for message in history):
        raise InputError(
            f"{row.where}: in the field {column!r}, user and assistant must take turns."
        )
    questions, answers = tuple(turn[0].content for turn in turns), tuple(map(answer_in, turns))
    return Entry(row.where, row.line, None, questions, answers, (), history, turns)


def voted_items(task: TaskData, left_out: set[str]) -> ById[Item]:
    """Each pair and turn is one case, however many people voted on it.

    It adds the ids that `--where` leaves out to `left_out`.
    """
    items = ById(Item, task.store)
    for vote in _votes(task, left_out):
        assert vote.item
        item = sharing.merged(items.get(vote.id), vote.item)
        if not item.cases:
            item.fields = dict(vote.groups)
        assert item.cases is not None
        case = (vote.turn, tuple(sorted(vote.models)))
        said = [Outcome.best(vote.winner, vote.judges[0])] if vote.winner else []
        item.cases[case] = (*item.cases.get(case, ()), *said)
        items[vote.id] = item
    return items


def _kept(rows: Iterator[Row], where: RowFilter, left_out: set[str]) -> Iterator[Row]:
    for row in rows:
        if where.keeps(where.cells(row.data), row.where):
            yield row
        else:
            left_out.add(row.id or row.where)


def _votes(task: TaskData, left_out: set[str]) -> Iterator[Judgment]:
    """A format returns all that it reads as a list, so give it a large file in batches."""
    source = str(task.spec.cases and task.spec.cases.source)
    rows = task.files.rows(source, ("model_a", "model_b", "winner"))
    rows = _kept(rows, task.where, left_out) if task.where else rows
    if not (batch := list(islice(rows, _BATCH))):
        return
    known = next((one for one in task.formats if one.holds_judgments(batch[0].data)), None)
    while batch:
        following = list(islice(rows, _BATCH))
        if len(following) < _BATCH:  # a format would take a few bad rows for a bad file
            batch, following = batch + following, []
        votes = known.read_judgments(batch, source, False).judgments if known else []
        if not votes or not all(vote.item and vote.item.questions for vote in votes):
            raise InputError(
                f"{batch[0].where}: each row needs question_id, model_a, model_b, winner, "
                f"conversation_a and conversation_b. This one has: {', '.join(batch[0].data)}."
            )
        yield from votes
        batch = following
