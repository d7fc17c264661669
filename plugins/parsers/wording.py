"""Which words around a mark make it the judge's verdict. All texts here are clean lines.

The patterns say what a verdict looks like, and any other wording is asked for again. So a no in a
language that is not known here is never read as yes. Reasons are not searched for a no, since that
would lose more of the bad verdicts than of the good.
"""

import re

_CONTEXT = 500
_SENTENCE_END = re.compile(r"""[.!?]["'”)]{0,2} |。""")
_RESULTS = r"verdict|rating|score|grade|label|class(?:ification)?|judge?ment|ranking|winner"
_THEN = r"so|therefore|thus|hence|accordingly|consequently"
_PLAIN_WORDS = (
    rf"{_RESULTS}|{_THEN}|and|overall|final|finally|i(?: would|'d| will)?|my|the|this|its?|it's|an?"
    r"|rated?|give|assign|choose|classif(?:y|ied)|is|gets|earns|deserves|as|follows|of|for|best"
    r"|assistant(?:'s)?|answer|response|claim|statement|summary|fact|clearly|fully|quality"
)
_PLAIN_CLAUSE = re.compile(rf"""(?:(?:{_PLAIN_WORDS})\b[ :,"“]*+|[-"“ ])*+""")
_ANNOUNCED = re.compile(rf"(?:^|, )(?:and )?(?:(?:my|the) )?(?:final )?(?:{_RESULTS})\b")
_LEADS_TO_MARK = re.compile(rf"(?::|better|{_RESULTS}) ?\"?$")
_JAPANESE = re.compile(r"評価は(?:(?:以下|次)の(?:通り|とおり)です: ?\"?(?:評価:)?)?$")
_GROUNDS = re.compile(
    rf"(?:{_THEN}|overall|based on|given|considering|since|because|on a scale|in (?:conclusion"
    r"|summary|short))\b"
)
_OWN_VOICE = re.compile(
    rf"\b(?:i|my)\b|^(?:(?:{_THEN}),? )?$"
    rf"|^(?:- )?(?:the )?(?:final |overall )?(?:{_RESULTS}|result|評価|评分)s?"
    r"(?: ?\([^()]{1,20}\))?(?: is| ?:| is:) ?$"
)
_NAMES_RESULT = re.compile(r"\b(?:better|tie|here is|here's)\b|better:")
_SHORT_LABEL = re.compile(r"(?:- )?(?:[^ :]{1,25} ){0,2}[^ :]{1,25}(?: \([^()]{1,30}\))? ?: ?")
_LONGEST_LABEL = 40  # in bytes, since a Chinese character says as much as several letters

_NOT = (
    r"\b(?:not?|never|cannot|hardly|worse|nicht|kein\w*|non|pas|não|nunca|niet|nie|не|нет)\b|n't\b"
    r"|[不非没沒無无未]|ない|ません|않|아니"
)
_IF = (
    r"\b(?:if(?! (?:i had|i have|forced) to (?:choose|pick))|unless|otherwise|at first"
    r"|wenn|si|если)\b|^(?:had|were)\b|如果|若|もし|만약"
)
_HEDGE = re.compile(
    rf"{_NOT}|{_IF}|\b(?:(?<!\bi )would|could|might|maybe|perhaps|possibly|doubt|un(?:sure|clear)"
    r"|false|wrong|ideal|perfect|flawless|maximum|example|draft|initial|tentative|provisional"
    r"|expected|claimed|requested|self|wants|asks|demands|max|possible|avoid|rejected|ruled out"
    r"|instead|loser)\b"
)
_CONDITION = re.compile(_IF)
_CLAUSE_END = re.compile(r"[,;] |、|,(?![0-9])")
_REASON = r"(?:,? (?:because|since|due to)|, as(?! if| long| soon))\b"

_ENDING = re.compile(
    rf"""["'”)]?(?:です|とします)?(?:(?:[.!](?![.!])["”]?(?: |$)|。|$)(?P<rest>.*)|{_REASON})"""
)
_NO = (
    r"no|nope|false|wrong|not (?:really|so|quite|at all|sure|true)|nein|non|não|nee|nie|нет"
    r"|否|不|不是|不对|错|いいえ|아니요?"
)
_DENIAL = re.compile(
    rf"[-( ]*+(?:(?:but|or) )?(?:{_NO})(?:$|[,.;:!?)。、]| [-\u2013\u2014])"
    r"|(?:actually|is|would(?! you)|does(?:n't| not))\b"
)
_BREAKS_OFF = re.compile(r"(?:\b(?:not|never|nicht|pas|не)|n't|不是)(?: an?)?$")
_CHOICE = re.compile(r"\bmy choice [\w ]{0,40}would be")
_CONCLUSION = re.compile(
    r"[^\W\d][^:.,]{0,24}: ?[^:]{1,20}$|(?:conclusi[oó]n|fazit|结论|結論|결론|вывод) ?:"
)
_ASIDE = re.compile(
    r"(?:reason(?:ing)?|explanation|confidence|note|category|class|reference|expected|given"
    r"|(?:correct|reference|expected) answer) ?:"
)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!?] )(?:no, )?(?:wait[,.!]|correction:|just kidding|on (?:reflection|second thought))"
)


def last_sentence(text: str) -> str:
    return _SENTENCE_END.split(text[-_CONTEXT:])[-1]


def is_hedged(before: str) -> bool:
    """Whether the sentence has a condition, or its last clause a no or a doubt."""
    sentence = _CHOICE.sub("", last_sentence(before))
    return bool(_CONDITION.search(sentence) or _HEDGE.search(_CLAUSE_END.split(sentence)[-1]))


def has_no(text: str) -> bool:
    return bool(re.search(_NOT, text))


def ends_in_no(line: str) -> bool:
    """Whether the line breaks off after a word such as "not"."""
    return bool(_BREAKS_OFF.search(line[-20:]))


def announces(before: str) -> bool:
    """Whether these words lead up to a verdict: none, a short label, or a plain statement."""
    sentence = last_sentence(before).lstrip('"“')
    if _CONDITION.search(sentence):
        return False
    if announced := _ANNOUNCED.search(sentence):
        said = re.split("because|due to", sentence[announced.end() :])[0]
        if _PLAIN_CLAUSE.fullmatch(said) or _LEADS_TO_MARK.search(sentence):
            return not _HEDGE.search(said)
    *preface, clause = _CLAUSE_END.split(sentence)
    if _JAPANESE.search(clause):
        return not _HEDGE.search(clause)
    if _PLAIN_CLAUSE.fullmatch(clause):
        return not preface or any(map(_GROUNDS.match, (clause, preface[0], preface[-1])))
    label = sentence.rstrip("\"'“")
    is_short = (
        _SHORT_LABEL.fullmatch(label) and len(label.encode("utf-8", "replace")) <= _LONGEST_LABEL
    )
    is_label = is_short or (label.rstrip().endswith(":") and _NAMES_RESULT.search(label))
    return bool(is_label) and not _HEDGE.search(label)


def is_in_own_voice(before: str) -> bool:
    """Whether the words can only be the judge's: "Rating:" or "I give it", and not "It is"."""
    return bool(_OWN_VOICE.search(last_sentence(before)))


def after_verdict(after: str) -> str | None:
    """The later sentences of the line, if the words after a mark leave it standing. Else None."""
    ending = _ENDING.match(after[:_CONTEXT])
    return None if not ending or denies(ending["rest"] or "") else ending["rest"] or ""


def denies(after: str) -> bool:
    """Whether the words take back what came just before them."""
    return bool(_DENIAL.match(after) or has_second_thoughts(after))


def concludes(line: str) -> bool:
    """Whether a closing line looks as a result would, in any language: a label and a value."""
    return bool(_CONCLUSION.match(line)) and not is_aside(line)


def is_aside(line: str) -> bool:
    return bool(_ASIDE.match(line))


def has_second_thoughts(text: str) -> bool:
    return bool(_SECOND_THOUGHT.search(text))
