"""Choosing the special tokens that stand around a text, from the model's template and the user's flags."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from transforms.core.errors import InputError
from transforms.tasks.base import Task
from transforms.tasks.layouts.layout import Layout
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import SpecialIds, find_special_ids
from transforms.tokenizers.templates import TAG, Template


def model_template(tokenizer: Tokenizer) -> Template:
    """Return the template for one text that the tokenizer's files declare. It is empty if they declare none."""
    templates = tokenizer.model_templates()
    return templates.single.around if templates else Template()


def language_template(tokenizer: Tokenizer, special: SpecialIds) -> Template | None:
    """Return the model's template if it has a language code. Every task uses such a template whole."""
    template = model_template(tokenizer)
    return template.replacing(tokenizer.special_id("end"), special.end) if template.needs_tag else None


def own_template(tokenizer: Tokenizer) -> Template:
    """Return what the model puts around a source or a text of lm, unless the dataset was begun without that."""
    return model_template(tokenizer) if tokenizer.options.special_tokens_by == "model" else Template()


def typed_template(tokenizer: Tokenizer, template: Template) -> Template:
    """Return what a row may have typed of `template`. That is taken off the row, so that it is written once."""
    options = tokenizer.options
    is_matched = options.match_special_tokens and options.special_tokens_by == "model"
    return template if is_matched and not template.needs_tag else Template()


def sample_template(tokenizer: Tokenizer, special: SpecialIds, named: Mapping[str, str]) -> Template:
    """Return what stands around a text of lm: the model's start token if it writes one, and the end token."""
    before = own_template(tokenizer).before
    if "start" in named and tokenizer.options.special_tokens_by == "model":
        before = Template.of(start=special.start).before
    return language_template(tokenizer, special) or Template(before, Template.of(end=special.end).after)


def source_framing(
    tokenizer: Tokenizer, layout: Layout, named: Mapping[str, str], *, ends: bool = False
) -> tuple[Template, SpecialIds]:
    """Return what stands around an encoder's text, and its special ids. With `ends`, an end token follows it."""
    if not layout.pads:
        return _as_in_transformers(tokenizer, named, ends=ends)
    special, own = find_special_ids(tokenizer, ("end",) if ends else (), named), own_template(tokenizer)
    if ends and ("end" in named or not own.after):
        own = Template(own.before, Template.of(end=special.end).after)
    template = language_template(tokenizer, special) or own
    written = template.before + template.after
    return template, padded_as_seqio(tokenizer, special, written, named) if layout.is_seqio else special


def target_framing(tokenizer: Tokenizer, layout: Layout, named: Mapping[str, str]) -> tuple[Template, SpecialIds]:
    """Do the same for the text that a decoder predicts. If that is shifted, it begins with the decoder's start."""
    if not layout.pads:
        return _as_in_transformers(tokenizer, named, ends=False)
    special = find_special_ids(tokenizer, ("start", "end"), named)
    plain, own = Template.of(start=special.start, end=special.end), model_template(tokenizer)
    template = with_named_tokens(Template(own.before or plain.before, own.after or plain.after), special, named)
    if labels := language_template(tokenizer, special):
        # As in transformers, such a model's decoder starts from the last of its labels.
        first = plain.before if "start" in named else labels.after[-1:] or plain.before
        template = Template(first + labels.before, labels.after)
    special, written = with_ends_of(template, special), template.before[1:] + template.after
    return template, padded_as_seqio(tokenizer, special, written, named) if layout.is_seqio else special


def _as_in_transformers(tokenizer: Tokenizer, named: Mapping[str, str], *, ends: bool) -> tuple[Template, SpecialIds]:
    """Use the model's own template. A tokenizer that is not a model's gets the end token, as in T5 and Marian."""
    ends = ends or tokenizer.model_templates() is None
    roles = [role for role in ("start", "end") if role in named]
    special = find_special_ids(tokenizer, (*roles, "end") if ends else tuple(roles), named)
    if template := language_template(tokenizer, special):
        return template, special
    template = with_named_tokens(model_template(tokenizer), special, named)
    if ends and not template.after:
        template = Template(template.before, Template.of(end=special.end).after)
    return template, with_ends_of(template, special)


def padded_as_seqio(
    tokenizer: Tokenizer, special: SpecialIds, written: Collection[int], named: Mapping[str, str]
) -> SpecialIds:
    """Return the special ids with seqio's padding, or raise if its id 0 may stand in a text or is among `written`."""
    options = tokenizer.options
    is_free = special.pad == 0 or 0 in tokenizer.special_tokens().values()
    if options.stored_ids is None and (not is_free or 0 in written):
        raise InputError(
            f"seqio takes the id 0 for padding, but in {tokenizer.name} that is {tokenizer.id_to_token(0)!r}, "
            "which the model would then never see. Choose another --layout, or a vocabulary whose id 0 only pads."
        )
    if "pad" in named and special.pad != 0 and options.special_tokens_by == "model":
        raise InputError(f"seqio pads with the id 0, and {named['pad']} has another. Leave out --pad_token.")
    return replace(special, pad=0)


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
