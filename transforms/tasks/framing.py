"""Choosing the special tokens that stand around a text, from the model's template and the user's flags."""

from collections.abc import Mapping
from dataclasses import replace

from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import SpecialIds
from transforms.tokenizers.templates import TAG, Template


def model_template(tokenizer: Tokenizer) -> Template:
    """Return the template for one text that the tokenizer's files declare. It is empty if they declare none."""
    templates = tokenizer.model_templates()
    return templates.single.around if templates else Template()


def language_template(tokenizer: Tokenizer, special: SpecialIds) -> Template | None:
    """Return the model's template if it has a language code. Every task uses such a template whole."""
    template = model_template(tokenizer)
    return template.replacing(tokenizer.special_id("end"), special.end) if template.needs_tag else None


def with_named_tokens(template: Template, special: SpecialIds, named: Mapping[str, str]) -> Template:
    """Let --start_token replace all that stands before the text, and --end_token all that stands after it."""
    plain = Template.of(start=special.start, end=special.end)
    before = plain.before if "start" in named else template.before
    after = plain.after if "end" in named else template.after
    return Template(before, after)


def with_ends_of(template: Template, special: SpecialIds) -> SpecialIds:
    """Return the special ids with the start and the end that the template really writes."""
    start = next(iter(template.before), special.start)
    end = next((token for token in template.after if token != TAG), special.end)
    return replace(special, start=start, end=end)


def template_text(task: Task, side: str, tokenizer: Tokenizer) -> str:
    """Spell out what the task writes for a side, as in `<s> A </s> </s> B </s>`."""

    def spelled(ids: tuple[int, ...]) -> list[str]:
        return ["TAG" if token == TAG else tokenizer.id_to_token(token) for token in ids]

    whole = task.segmented_template
    if whole and len(task.special_ids) == 2:
        return " ".join([*spelled(whole.before), "A", *spelled(whole.between), "B", *spelled(whole.after)])
    template = task.templates.get(side, Template())
    return " ".join([*spelled(template.before), "TEXT", *spelled(template.after)])
