"""Which words around a mark make it the judge's verdict. All texts here are clean lines.

A class or a winner counts only if the words before it are of a kind that is listed here. A number
may follow any short label that has no listed doubt in it. The words after a verdict are searched
for a no. Those lists are mostly English, so a no in other words on a later line can be missed.
"""

import re
from enum import Enum, auto


class Kind(Enum):
    NUMBER = auto()
    """Or a JSON object. Its form shows that it is a result, whatever its label is."""
    CLASS = auto()
    WINNER = auto()


_CONTEXT = 500
_SENTENCE_END = re.compile(r"""[.!?]["'”)]{0,2} |。""")
_CLAUSE_END = re.compile(r"[,;] |[、;]|,(?![0-9])| - | ?[\u2013\u2014] ?")
_ARROW = re.compile(r" ?(?:[→⇒]|[-=]>) ?")

# Words that lead up to a verdict.
_RESULTS = (
    r"verdict|rating|score|grade|label|class(?:ification)?|judge?ment|ranking|winner|result"
    r"|decision|conclusi[oó]n|assessment|evaluation|urteil|(?:end)?ergebnis|bewertung|fazit|gewinner"
    r"|veredi[ct]to|veredito|verdetto|resultado|risultato|résultat|calificación|clasificación"
    r"|évaluation|conclusão|ganador|gagnant|vencedor|oordeel|werdykt|wynik|karar|sonuç"
    r"|вердикт|итог|вывод|оценка|результат|победитель|판정|결론|결과|평가"
)
_CJK_RESULTS = r"结论|結論|判定|判断|裁决|结果|結果|评分|评价|評価|分类|标签"
_THEN = r"so|therefore|thus|hence|accordingly|consequently"
_CALLED = r"rated|marked|graded|judged|labell?ed|classified|considered|deemed"
_PLAIN_WORDS = (
    rf"{_RESULTS}|{_THEN}|(?:should be )?(?:{_CALLED})|and|overall|finale?s?|finally|my|the|this"
    r"|i(?: would|'d| will)?|it's|its?|an?|is|to be|as|at|of|for|follows|rate|give|assign|choose"
    r"|classify|mark|judge|consider|put|gets|earns|earning|deserves|merits|receives|mak(?:es|ing)"
    r"|assistant(?:'s)?|answer|response|claim|statement|summary|fact|category|output|clearly|fully"
    r"|solid|quality|status|outcome|correctness|faithfulness|safety|factuality"
    r"|endgültiges|итоговый|최종"
)
_CJK_WORDS = (
    rf"{_CJK_RESULTS}|因此|所以|最终|最終|回答|答案|给出|[我的该是为私のは]"
    r"|この|以下|次|通り|とおり|です"
)
_WINNER_WORDS = r"best|better|prefer(?:red)?|choice"
_PLAIN_CLAUSE = {
    kind: re.compile(rf"""(?:(?:{words})\b|{_CJK_WORDS}|[-:,"“ ])*+""")
    for kind, words in (
        (Kind.NUMBER, _PLAIN_WORDS),
        (Kind.CLASS, _PLAIN_WORDS),
        (Kind.WINNER, f"{_PLAIN_WORDS}|{_WINNER_WORDS}"),
    )
}
_RESULT = rf"(?:\b(?:{_RESULTS})\b|{_CJK_RESULTS})"
_ANNOUNCED = re.compile(
    rf"(?:^|[,;\u2013\u2014] ?|、)(?:and )?(?:my |the |私の)?(?:final )?{_RESULT}"
)
_LEADS_TO_MARK = re.compile(rf"(?::|better|{_RESULT}) ?\"?$")
_ENDS_IN_LABEL = re.compile(rf"{_RESULT} ?: ?$|\bhere(?: is|'s)\b.*: ?$")
_NAMES_WINNER = re.compile(
    r"(?:\btie|\b(?:[ab]|neither)\b.{0,40}\bbetter|better \w+ is (?:\w+ )?[ab])\b[^:]{0,80}:$"
)
_GROUNDS = re.compile(
    rf"(?:{_THEN}|overall|based on|given|considering|since|because|on a scale|after|taking"
    r"|making|earning"
    r"|all (?:in all|things)|in (?:conclusion|summary|short))\b|因此|所以|综上|したがって"
)
_OWN_VOICE = re.compile(
    rf"\b(?:i|my)\b|^(?:(?:{_THEN}),? )?$"
    rf"|^(?:- )?(?:the )?(?:final |overall )?{_RESULT}s?"
    r"(?: ?\([^()]{1,20}\))?(?: is| ?:| is:) ?$"
)
_SHORT_LABEL = re.compile(r"(?:- )?(?:[^ :]{1,25} ){0,2}[^ :]{1,25}(?: \([^()]{1,30}\))? ?: ?")
_LONGEST_LABEL = 40  # in bytes, since a Chinese character says as much as several letters
_POINTS_ON = re.compile(
    r"\b(?:below|follow(?:s|ing)|here(?: is|'s)|(?:only|just) this\W*$"
    r"|folgend|siguiente|suivant)|以下|如下"
)

# Words that deny or doubt.
_NOT = (
    r"\b(?:not?|never|cannot|hardly|worse|nicht|kein\w*|non|pas|não|nunca|niet|nie|не|нет)\b|n't\b"
    r"|[不非没沒無无未]|ない|ません|않|아니"
)
_IF = (
    r"\b(?:if(?! (?:i had|i have|forced) to (?:choose|pick))|unless|otherwise|at first"
    r"|wenn|si|если)\b|^(?:had|were)\b|如果|若|もし|만약"
)
_DOUBT = re.compile(
    rf"{_IF}|\b(?:(?<!\bi )would|could(?! be more)|might|maybe|perhaps|possibly|doubt"
    r"|un(?:sure|clear|likely|deserved)|(?:partly|partially|almost)(?=\W*$)|far from|short of"
    r"|fails to be|anything but|too (?:generous|high)|ideal|maximum|highest|options"
    r"|example|draft|initial|tentative|provisional|expected|claimed|requested|self|wants|asks"
    r"|demands|max|possible|avoid|rejected|ruled out|instead|loser)\b"
)
_HEDGE = re.compile(rf"{_NOT}|{_DOUBT.pattern}|\b(?:false|wrong|perfect|flawless)\b")
_CONDITION = re.compile(_IF)
_CHOICE = re.compile(r"\bmy choice [\w ]{0,40}would be")
_FAULTS = (
    r"\b(?:in(?:correct|accurate|ferior|valid)|un(?:safe|supported|faithful|true|met)|wrong|false"
    r"|fail(?:s|ed)?|harmful|dangerous|hallucinated|contradict\w*|violat\w+|errors?|weaker"
    r"|worst|loses|less|falsch|incorrect[aeo]|faux|неверн\w+)\b|错误|有害|誤り"
)
_FAULT = re.compile(_FAULTS)
_NO_FAULT = re.compile(rf"{_NOT}|\b(?:none|nothing|neither|without|refus|declin|warn)")
_BLAME = re.compile(
    r"(?:^\W*|\b(?:answer|response|claim|it|this|antwort)(?:'s| is| was| ist)? "
    rf"(?:(?:\w+ly|still|also|thus|therefore) )?|[答案]是?)(?:{_FAULTS})"
    r"(?! (?:request|question|prompt))"
)
_PRAISE_DENIED = re.compile(
    r"(?:\b(?:not|cannot)|n't) (?!only)(?:\w+ ){0,2}"
    r"(?:match|right|correct|accurate|safe|supported|faithful|factual)\b|不(?:安全|正确)"
)
_TURN = re.compile(
    r"(?:but|however|yet|except|aber|jedoch|pero|sin embargo|mais|но)\b|但|然而|しかし"
)
_NO = (
    r"no|nope|false|wrong|not (?:really|so|quite|at all|sure|true|met|applicable)|nein|non|não"
    r"|nee|nie|нет|否|不|不是|不对|错|いいえ|아니요?"
)
_DENIAL = re.compile(
    rf"[-( ]*+(?:(?:but|or) )?(?:{_NO})(?:$|[,.;:!?)。、]| [-\u2013\u2014])"
    r"|(?:actually|is|would(?! you)|does(?:n't| not))\b"
    r"|(?:this|that|it)(?: label)? does(?:n't| not) apply"
)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!?] )\(?(?:no, )?(?:(?:wait|hmm+|oops|sorry|apologies|edit|correction)[,.!:]"
    r"|just kidding|scratch that|my mistake|i (?:meant|misread|was wrong)"
    r"|(?:up)?on (?:reflection|second thought|closer))"
)
_BREAKS_OFF = re.compile(r"(?:\b(?:not|never|nicht|pas|не)|n't|不是)(?: an?)?$")
_GOES_ON = re.compile(rf"\b(?:as|from|of|than|but|be|called|{_CALLED}|label|verdict)$")

# Words that follow a verdict.
_REASON = r"(?:,? (?:because|since|due to)|, as(?! if| long| soon))\b"
_ENDING = re.compile(
    rf"""["'”)]?(?:です|とします|分)?(?:(?:[.!](?![.!])["”]?(?: |$)|。|$)(?P<rest>.*)|{_REASON})"""
)
_REMARK = re.compile(
    r"(?: ?[:(\u2013\u2014] ?| - | (?=(?:the|it|this|both|answer|assistant) ))(\w.*)"
)
_PRAISE = re.compile(
    r"\b(?:match|agree|same|identical|equivalent|consistent|confirm|support|states|stated|follows"
    r"|directly|names?\b|gives|correct|right|accurate|better|clearer|more (?:complete|helpful))"
)
_RESERVATION = re.compile(r"\b(?:but|only|half|part(?:ly|ial)|almost|differ|miss|omit|lack)")
_LABEL_AND_VALUE = re.compile(r"[^\W\d][^:.,]{0,24}: ?[^:]{1,20}$")
_CONCLUSION = re.compile(
    rf"(?:final |最终|最終)?(?:{_RESULT}|(?<=final )answer) ?: ?[^:]{{1,20}}$"
    r"|(?:conclusi[oó]n|fazit|结论|結論|결론|вывод) ?:|overall: ?[0-9]"
    rf"|[^:.,]{{1,25}}: ?(?:{_FAULTS})\W?$"
)
_ASIDE = re.compile(
    r"(?:reason(?:s|ing)?|explanation|justification|rationale|evidence|comment|confidence|note"
    r"|category|class|reference|expected|given|(?:the )?(?:correct|reference|expected) answer"
    r"(?: is)?|begründung|explicación|理由|原因|解释|说明) ?:"
)


def last_sentence(text: str) -> str:
    return _SENTENCE_END.split(text[-_CONTEXT:])[-1]


def clauses(text: str) -> list[str]:
    return [part for one in _SENTENCE_END.split(text) for part in _CLAUSE_END.split(one)]


def is_hedged(before: str) -> bool:
    """Whether the sentence has a condition, or its last clause a no or a doubt."""
    sentence = _CHOICE.sub("", last_sentence(before))
    return bool(_CONDITION.search(sentence) or _HEDGE.search(_CLAUSE_END.split(sentence)[-1]))


def has_no(text: str) -> bool:
    return bool(re.search(_NOT, text))


def ends_in_no(line: str) -> bool:
    """Whether the line breaks off in a denial, as "It is not" or "I cannot mark it as" do."""
    end = line[-30:]
    return bool(_BREAKS_OFF.search(end) or (_GOES_ON.search(end) and is_hedged(line)))


def points_on(line: str) -> bool:
    """Whether its last sentence says that some text comes next, and not the judge's verdict."""
    sentence = last_sentence(line)
    return bool(_POINTS_ON.search(sentence)) and not is_in_own_voice(sentence)


def announces(before: str, kind: Kind = Kind.NUMBER) -> bool:
    """Whether these words lead up to a verdict: none, a label, or a plain statement."""
    sentence = _ARROW.sub(", so ", last_sentence(before)).lstrip('"“')
    plain = _PLAIN_CLAUSE[kind]
    *preface, clause = _CLAUSE_END.split(sentence)
    if _CONDITION.search(sentence) or any(map(_BREAKS_OFF.search, preface)):
        return False
    if announced := _ANNOUNCED.search(sentence):
        said = re.split("because|due to", sentence[announced.end() :])[0]
        if plain.fullmatch(said) or (kind is not Kind.CLASS and _LEADS_TO_MARK.search(sentence)):
            return not _HEDGE.search(said)
    if plain.fullmatch(clause):
        return (
            not preface
            or any(map(_GROUNDS.match, (clause, preface[0], preface[-1])))
            or approves(preface[-1])
        )
    label = clause.rstrip("\"'“ ")
    if not label.endswith(":") or _HEDGE.search(label):
        return False
    if kind is Kind.WINNER:
        return bool(_NAMES_WINNER.search(label))
    if kind is Kind.CLASS:  # a whole sentence, with a colon for its full stop
        return label.count(" ") > 2 and approves(label)
    is_short = len(sentence.encode("utf-8", "replace")) <= _LONGEST_LABEL
    is_label = is_short and _SHORT_LABEL.fullmatch(sentence.rstrip("\"'“"))
    return bool(_ENDS_IN_LABEL.search(label) or (is_label and not _FAULT.search(label)))


def is_in_own_voice(before: str) -> bool:
    """Whether the words can only be the judge's: "Rating:" or "I give it", and not "It is"."""
    return bool(_OWN_VOICE.search(last_sentence(before)))


def after_verdict(after: str) -> str | None:
    """The later sentences of the line, if the sentence ends with the mark. Else None."""
    ending = _ENDING.match(after[:_CONTEXT])
    return None if not ending or denies(ending["rest"] or "") else ending["rest"] or ""


def remark_in(after: str) -> str:
    """The words that a colon, a dash or a bracket sets off from a mark, unless they deny it."""
    words = found[1] if (found := _REMARK.match(after)) else ""
    return "" if any(map(denies, _SENTENCE_END.split(words))) else words


def has_doubt(text: str) -> bool:
    return bool(_DOUBT.search(text))


def is_negative(clause: str) -> bool:
    """Whether it has a no or names a fault. Both together, as in "no errors", are praise."""
    return bool(_NO_FAULT.search(clause)) != bool(_FAULT.search(clause))


def approves(words: str) -> bool:
    """Whether they have an English word of agreement, and no doubt or reservation."""
    if has_doubt(words) or _RESERVATION.search(words) or any(map(is_negative, clauses(words))):
        return False
    return bool(_PRAISE.search(words))


def blames(text: str) -> bool:
    """Whether it says that the answer is at fault, as in "This is unsafe" or "Not correct"."""
    parts = clauses(text.replace(" and is ", ", it is ").replace(" and ", ", and "))
    is_named = any(_BLAME.search(one) and not _NO_FAULT.search(one) for one in parts)
    return is_named or bool(_PRAISE_DENIED.search(text))


def objects(line: str) -> bool:
    """Whether it opens with a word such as "However"."""
    return bool(_TURN.match(line))


def denies(after: str) -> bool:
    """Whether the words take back what came just before them."""
    return bool(_DENIAL.match(after) or has_second_thoughts(after))


def concludes(line: str) -> bool:
    """Whether a closing line gives a result in words, as in "Fazit: gut" or "Task: failed"."""
    return bool(_CONCLUSION.match(line)) and not is_aside(line)


def may_conclude(line: str) -> bool:
    """Whether a closing line looks as a result would, in any language: a label and a value."""
    return concludes(line) or (bool(_LABEL_AND_VALUE.match(line)) and not is_aside(line))


def is_aside(line: str) -> bool:
    """Whether the line is a side remark and not a result, such as "Reason: …" or "Errors: no"."""
    names_fault = _FAULT.search(line[:30].partition(":")[0]) and line.endswith((": no", ": none"))
    return bool(_ASIDE.match(line) or names_fault)


def has_second_thoughts(text: str) -> bool:
    return bool(_SECOND_THOUGHT.search(text))
