"""What a column's name says about cells that could be read in two ways."""

import re

_CODE_ENDINGS = "code cd id код"
_CODES = (
    "diagnosis diagnoses diag dx icd cpt drg hcpcs ndc procedure proc zip sku version phone fax iban диагноз"
)
_LABELS = (
    "number num no nr nbr key ref reference account item class category type group section chapter release"
)
_AMOUNTS = "amount amt balance price cost charge fee paid payment total salary income betrag preis сумма"
# With one of these, the last word is not what the column holds: age_at_diagnosis, cost_per_item.
_LINKS = "at per since to from by before after of with"
_BIRTH = "birth|born|dob\\b|bday|geb(urt|oren|dat)|naiss|nacim|nasc|рожд"
_FUTURE = "due|matur|expir|expd|until|next|renew|retire|deadline|planned|(^| )(end|exp|valid)( |$)"
_PLACES = "country|nation|citizen|region|continent|market|territory|geo|iso|land|pays|pais|стран"


def _words(name: str) -> list[str]:
    """`DiagCode_2` is diag and code."""
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _among(words: list[str], known: str) -> bool:
    return any(each in known.split() for word in words for each in (word, word.removesuffix("s")))


def is_code(name: str) -> bool:
    """Whether the name says so outright."""
    words = _words(name)
    if _among(words[-1:], _CODE_ENDINGS) or words[-1].endswith("code"):
        return True
    return _among(words[-1:], _CODES) and not _among(words, _LINKS)


def may_be_code(name: str) -> bool:
    words = _words(name)
    hinted = _among(words[-1:], _LABELS) or _among(words, f"{_CODES} {_CODE_ENDINGS}")
    return is_code(name) or (hinted and not _among(words, f"{_LINKS} {_AMOUNTS} month date period"))


def is_amount(name: str) -> bool:
    return _among(_words(name)[-1:], _AMOUNTS)


def is_place(name: str) -> bool:
    return bool(re.search(_PLACES, name.lower()))


def is_state(name: str) -> bool:
    return _among(_words(name), "state st province")


def years_ahead(name: str) -> int:
    """How far in the future a date with a two-digit year may lie."""
    words = " ".join(_words(name))
    if re.search(_BIRTH, words):
        return 0
    # The longest mortgages run for 50 years. Other dates record the past, or plan a few years ahead.
    return 50 if re.search(_FUTURE, words) else 10
