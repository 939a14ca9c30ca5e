"""Numbers, and the signs around them, as English or French words."""

import re
from functools import lru_cache

MAX_DIGITS = 12  # a longer number is read digit by digit
_SIGN_AFTER = r"\s?(?P<after>%|[$£€](?!\d))"
_NUMBER = {
    "en": re.compile(
        r"(?P<before>[$£€])?(?P<whole>[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.(?P<fraction>\d+))?"
        rf"(?:(?P<ordinal>st|nd|rd|th)\b|(?P<plural>'?s)\b|(?P<scale> (?:[mb]illion|thousand)\b)|{_SIGN_AFTER})?",
        re.ASCII,
    ),
    "fr": re.compile(
        r"(?P<whole>[1-9]\d{0,2}(?:[ .]\d{3})+(?!\d)|\d+)(?:[,.](?P<fraction>\d+))?"
        rf"(?:(?P<ordinal>er|ère|re|nde?|i?[eè]me|e)(?P<plural>s)?(?![a-zà-ÿ])|{_SIGN_AFTER})?",
        re.ASCII,
    ),
}
_TIME = {
    "en": re.compile(r"\b([0-2]?\d):([0-5]\d)\b", re.ASCII),
    "fr": re.compile(r"\b([0-2]?\d) ?h(?: ?([0-5]\d))?(?![\wà-ÿ])", re.ASCII),
}
_SPOKEN = {
    "en": {".": "point", "&": "and", "%": "percent", "$": "dollar(s)", "£": "pound(s)", "€": "euro(s)"},
    "fr": {".": "virgule", "&": "et", "%": "pour cent", "$": "dollar(s)", "£": "livre(s)", "€": "euro(s)"},
}
_FRENCH_ORDINALS = {("1", "re"): "première", ("1", "ère"): "première", ("2", "nd"): "second", ("2", "nde"): "seconde"}


def spell_numbers(text: str, language: str) -> str:
    """`text` is in lower case."""
    text = _TIME[language].sub(lambda time: _time(int(time[1]), int(time[2] or 0), language), text)
    text = _NUMBER[language].sub(lambda number: f" {_spell(number.groupdict(), language)} ", text)
    return text.replace("&", f" {_SPOKEN[language]['&']} ")


def _time(hours: int, minutes: int, language: str) -> str:
    if language == "fr":
        spoken = re.sub("un$", "une", _words(str(hours), language)) + " heure" + "s" * (hours > 1)
        return f"{spoken} {minutes or ''}"
    return f"{hours} o'clock" if not minutes else f"{hours} {'oh ' * (minutes < 10)}{minutes}"


def _spell(parts: dict[str, str | None], language: str) -> str:
    written, fraction, scale = parts["whole"] or "", parts["fraction"] or "", parts.get("scale") or ""
    digits, sign = re.sub(r"\D", "", written), parts.get("before") or parts["after"]
    if len(digits) > MAX_DIGITS or (digits.startswith("0") and not parts["ordinal"]):
        spoken = _one_by_one(digits, language)
    elif ending := parts["ordinal"]:
        regular = re.sub("(vingt|cent)sième", r"\1ième", _words(digits, language, "ordinal"))
        spoken = _FRENCH_ORDINALS.get((digits, ending), regular) if language == "fr" else regular
    else:
        year = language == "en" and not (sign or fraction or scale) and re.fullmatch(r"(1[1-9]|20)\d\d", written)
        spoken = _words(digits, language, "year" if year else "cardinal")

    cents = ""
    if sign not in (None, "%") and len(fraction) == 2 and not scale:
        cents, fraction = _words(fraction, language) if int(fraction) else "", ""
    if fraction:
        as_number = language == "fr" and len(fraction) <= 3 and not fraction.startswith("0")
        spoken += f" {_SPOKEN[language]['.']} {(_words if as_number else _one_by_one)(fraction, language)}"
    if parts["plural"]:
        spoken = re.sub("x$", "xe", re.sub("y$", "ie", spoken)) + "s"
    unit = _SPOKEN[language][sign].replace("(s)", "s" * bool(digits != "1" or fraction or scale)) if sign else ""
    return f"{spoken}{scale} {unit} {cents}"


def _one_by_one(digits: str, language: str) -> str:
    return " ".join(_words(digit, language) for digit in digits)


@lru_cache(maxsize=10_000)
def _words(digits: str, language: str, kind: str = "cardinal") -> str:
    from num2words import num2words  # it loads every language

    return num2words(int(digits), lang=language, to=kind)
