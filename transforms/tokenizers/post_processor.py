"""Reading the templates from the `post_processor` of a tokenizer.json."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from transforms.tokenizers.model_config import LanguageCodePlace
from transforms.tokenizers.templates import TAG, ModelTemplates, SegmentedTemplate

Json = dict[str, Any]

# These are the language codes of mBART (en_XX), NLLB (eng_Latn) and M2M-100 (__en__).
_LANGUAGE_CODE = re.compile(r"[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}|__[a-z]{2,3}__")


class _Part(NamedTuple):
    content: int | str  # the id of a special token, or "A" or "B" for a text
    segment: int


def read_templates(processor: Json | None, id_to_token: Callable[[int], str]) -> ModelTemplates | None:
    """Return the templates of a post-processor that the library has loaded, with TAG for each language code.

    The result is None if the template for one text does not hold that text exactly once.
    """

    def template(parts: list[_Part], texts: list[str]) -> SegmentedTemplate | None:
        is_code = [isinstance(id_, int) and _LANGUAGE_CODE.fullmatch(id_to_token(id_)) for id_, _ in parts]
        marked = [_Part(TAG, part.segment) if code else part for part, code in zip(parts, is_code, strict=True)]
        return _template(marked, texts)

    single_parts, pair_parts = _parts(processor or {})
    single = template(single_parts, ["A"])
    return ModelTemplates(single, template(pair_parts, ["A", "B"])) if single else None


def language_templates(place: LanguageCodePlace, end: int) -> ModelTemplates:
    """Return the templates that transformers gives to mBART and the models like it."""
    before, after = ((TAG,), (end,)) if place == "first" else ((), (end, TAG))
    return ModelTemplates(
        SegmentedTemplate(before, (), after, (0,) * 3), SegmentedTemplate(before, (), after, (0,) * 4)
    )


def _parts(processor: Json) -> tuple[list[_Part], list[_Part]]:
    """Return the parts of the template for one text, and of that for two."""
    if "processors" in processor:  # In a sequence, the other steps only change offsets.
        framing = (step for step in processor["processors"] if step.keys() & {"single", "cls", "processors"})
        return _parts(next(framing, {}))
    if "single" in processor:
        return _listed_parts(processor, "single"), _listed_parts(processor, "pair")
    if "cls" not in processor:
        return [_Part("A", 0)], [_Part("A", 0), _Part("B", 1)]
    start, end = processor["cls"][1], processor["sep"][1]
    single = [_Part(start, 0), _Part("A", 0), _Part(end, 0)]
    if "trim_offsets" in processor:  # Only RoBERTa's has this key. An old file may not name the type.
        return single, [*single, _Part(end, 0), _Part("B", 0), _Part(end, 0)]
    return single, [*single, _Part("B", 1), _Part(end, 1)]


def _listed_parts(processor: Json, form: str) -> list[_Part]:
    parts = []
    for piece in processor[form]:
        if text := piece.get("Sequence"):
            parts.append(_Part(text["id"], text["type_id"]))
        else:
            token = piece["SpecialToken"]
            parts += [_Part(token_id, token["type_id"]) for token_id in processor["special_tokens"][token["id"]]["ids"]]
    return parts


def _template(parts: list[_Part], texts: list[str]) -> SegmentedTemplate | None:
    """Group the special tokens around the texts, or return None unless each text stands once and in order."""
    if [part.content for part in parts if isinstance(part.content, str)] != texts:
        return None
    groups: list[tuple[int, ...]] = [()]
    for part in parts:
        if isinstance(part.content, str):
            groups.append(())
        else:
            groups[-1] += (part.content,)
    between = groups[1] if len(texts) == 2 else ()
    return SegmentedTemplate(groups[0], between, groups[-1], tuple(part.segment for part in parts))
