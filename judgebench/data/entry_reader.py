"""Read the rows of one file as entries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from judgebench.data.columns import Found
from judgebench.data.entries import Entry
from judgebench.data.opening import open_request, open_response
from judgebench.data.reading import Reading
from judgebench.data.row_reader import RowReader
from judgebench.errors import InputError
from judgebench.records.rows import Row


class EntryReader(Reading):
    def entry(self, row: Row) -> Entry:
        found = self._found(row)
        self.refuse_samples(row, 1 + len(found.other_answers))
        return RowReader(self, row, found).entry()

    def samples(self, row: Row, others: Sequence[Any], may_have_turns: bool) -> list[Entry]:
        """One entry for each answer that the row lists. A format may have found `others`."""
        found = self._found(row)
        if "answer" not in found.values or row.missing:
            return [RowReader(self, row, found).entry()]
        answers = [found.values["answer"], *found.other_answers, *others]
        if not answers[1:]:
            answers = RowReader(self, row, found).listed_answers(may_have_turns)
        each = [replace(found, values={**found.values, "answer": one}) for one in answers]
        for one in each:
            open_response(row, one, self.columns, may_be_packed=False)
        return [RowReader(self, row, one).entry() for one in each]

    def _found(self, row: Row) -> Found:
        found = self.columns.read(row)
        open_request(row, found, self.columns)
        if not row.missing:
            open_response(row, found, self.columns, self.may_be_packed)
        return found

    def refuse_samples(self, row: Row, number: int) -> None:
        """Only the user's own answers can be graded as samples. Of any others, take the first."""
        if number > 1 and self.columns.section == "answers":
            raise InputError(
                f"{row.where}: this row has {number} answers. Add --samples {number} to grade them "
                "all, or --samples 1 to grade the first."
            )
