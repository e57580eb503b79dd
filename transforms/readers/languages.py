"""Telling which language a file, a field, a template or a tag names, and whether two codes name one written form.

The names, the codes and their likely subtags are those of CLDR, from Babel.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

_FILLER = {"word", "words", "sentence", "sentences", "phrase", "phrases", "text", "texts", "translation"}
_NOT_LANGUAGES = {"id", "no", "to", "src"}  # These are codes too, but a field of such a name means something else.
_LONGEST_CODE = 3
_REGION_OR_SCRIPT = re.compile(r"[a-z]{2}|[a-z]{4}")
_TAG_OF_THE_TARGET = re.compile(r"<2(.+)>|>>(.+)<<")
_SCRIPT_NAMES = {"latin": "latn", "cyrillic": "cyrl"}  # as in gettext's sr@latin
_IN_A_PATH = re.compile(
    r"[./_-](?!id|no|to)([a-z]{2}(?:[_-](?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))*(?:@[a-z]+)?)"
    r"(?:/LC_MESSAGES/[^/]+|\.[a-z]+(?:\.(?:gz|bz2|xz|zst))?)$"
)


@dataclass(frozen=True)
class Language:
    code: str
    variant: str = ""  # The region or the script, if the name has one.

    def matches(self, other: "Language | None") -> bool:
        """Return whether both are one language. `zh` matches `zh-TW`, but `zh-CN` does not."""
        if other is None or self.code != other.code:
            return False
        return not (self.variant and other.variant) or are_one_form(str(self), str(other))

    def __str__(self) -> str:
        return f"{self.code}-{self.variant}" if self.variant else self.code


@cache
def _codes_by_name() -> dict[str, str]:
    from babel.core import Locale, get_global  # This is slow to import.

    names = {code: name.casefold() for code, name in Locale("en").languages.items() if len(code) == 2}
    aliases = {alias: code for alias, code in get_global("language_aliases").items() if code in names}
    return aliases | {code: code for code in names} | {name: code for code, name in names.items()}


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", name.rpartition(".")[2].casefold()) if word not in _FILLER]


def language_of_code(code: str) -> Language | None:
    """Return the language of a code or an English name, which a region or a script may follow."""
    words = _words(code)
    if not 1 <= len(words) <= 2 or words[0] not in _codes_by_name():
        return None
    variant = "".join(words[1:])
    if variant and not _REGION_OR_SCRIPT.fullmatch(variant):
        return None
    return Language(_codes_by_name()[words[0]], variant)


def declared_language(code: str) -> Language | None:
    """Return the language of a code that a file declares, whatever follows its first part, as in `es-419`."""
    first, _, variant = code.partition("-")
    language = language_of_code(first)
    return language and Language(language.code, variant)


def language_of_field(name: str) -> Language | None:
    """Return the language that a field is named for, or None.

    >>> [str(language_of_field(name)) for name in ("translation.en", "eng", "English words/sentences", "id")]
    ['en', 'en', 'en', 'None']
    """
    return None if _NOT_LANGUAGES.intersection(_words(name)[:1]) else language_of_code(name)


def spells_out_language(name: str) -> bool:
    """Return whether a name is that of a language, and not a code, which could as well be a short word."""
    return language_of_field(name) is not None and len(_words(name)[0]) > _LONGEST_CODE


def languages_in_template(template: str) -> dict[str, Language]:
    """Return the language of each side that a template names, as `translate English to German: {source}` does."""
    patterns = {"source": r"\bfrom (\w+)|(\w+) (?:to|into)\b", "target": r"\b(?:to|into) (\w+)"}
    found = {}
    for side, pattern in patterns.items():
        for match in re.finditer(pattern, template, re.IGNORECASE):
            word = "".join(match.groups(""))
            is_pair_of_codes = re.search(r"\b(\w\w) to (\w\w):", template) is not None
            if (spells_out_language(word) or is_pair_of_codes) and (language := language_of_code(word)):
                found[side] = language
    return found


def languages_in_tag(tag: str, side: str | None) -> dict[str, Language]:
    """Return the language that a tag of this side names. `<2de>` and `>>de<<` name the target wherever they stand."""
    if _TAG_OF_THE_TARGET.fullmatch(tag):
        side = "target"
    language = language_of_code(tag.removeprefix("<2"))
    return {side: Language(language.code)} if side and language else {}


@lru_cache(1024)
def language_code(code: str) -> str:
    """Return a declared code in one spelling.

    >>> language_code("pt_BR.UTF-8"), language_code("sr@latin")
    ('pt-br', 'sr-latn')
    """
    parts = re.split("[-_@]", re.sub(r"\.(utf|iso)[\w-]*", "", code.strip().lower()))
    return "-".join(_SCRIPT_NAMES.get(part, part) for part in parts)


def code_in_path(path: str) -> str:
    """Return the code in a catalog's path, as in `app.de.xlf` or `pt_BR/LC_MESSAGES/app.po`, or else ""."""
    found = _IN_A_PATH.search(path)
    return language_code(found[1]) if found and _likely(found[1][:2]) else ""


def without_variant(code: str) -> str:
    return code if "." in code else code.partition("-")[0]


@lru_cache(1024)
def written_form(code: str) -> tuple[str, ...]:
    """Return a code's language, script, region and other parts. What it leaves out is filled in with the likeliest.

    >>> written_form("zh-tw") == written_form("zh-hant") != written_form("zh")
    True
    """
    from babel.core import get_global  # This is slow to import.

    language, *parts = code.split("-")
    alias = get_global("language_aliases").get(language, language)
    language = language if "_" in alias else alias
    script = next((part for part in parts if re.fullmatch("[a-z]{4}", part)), "")
    region = next((part for part in parts if re.fullmatch(r"[a-z]{2}|\d{3}", part)), "")
    likely = _likely(f"{language}_{script.title() or region.upper()}") or _likely(language) or ("", "")
    # CLDR takes Portuguese for that of Brazil, but catalogs have pt beside pt_BR.
    usual_region = "pt" if language == "pt" else likely[1]
    return language, script or likely[0], region or usual_region, *(p for p in parts if p not in (script, region))


def _likely(name: str) -> tuple[str, str] | None:
    from babel.core import get_global

    parts = get_global("likely_subtags").get(name, "").lower().split("_")
    return (parts[1], parts[2]) if len(parts) == 3 else None


def are_one_form(one: str, other: str) -> bool:
    """Return whether text of both codes may share a side. Plain `en` is what tools write for any English."""
    forms = written_form(one), written_form(other)
    return forms[0] == forms[1] or ("en" in (one, other) and forms[0][:2] == forms[1][:2])


def grouped_by_form(codes: Iterable[str], together: Collection[Collection[str]]) -> list[list[str]]:
    """Group the codes that name one form. Codes that stand `together` in one unit are never the same."""
    groups: list[list[str]] = []
    for code in codes:
        partners = {other for unit in together if code in unit for other in unit}
        alike = (group for group in groups if all(are_one_form(code, each) and each not in partners for each in group))
        if (group := next(alike, None)) is None:
            groups.append([code])
        else:
            group.append(code)
    return groups
