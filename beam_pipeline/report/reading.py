"""Saying how the input is read and tokenized, so that no guess stays invisible."""

from collections.abc import Mapping, Sequence
from typing import Any

from beam_pipeline.inputs.descriptions import description_lines
from transforms.core.row_type import Kind
from transforms.tasks.base import Task
from transforms.tasks.framing import template_text
from transforms.tasks.labels import Labels
from transforms.tokenizers.base import Tokenizer


def input_lines(readings: Sequence[Mapping[str, Any]], task: str, labels: Labels | None) -> list[str]:
    return description_lines(readings, task, label_note=labels.describe() if labels else "")


def tokenizer_lines(task: Task, tokenizers: Mapping[str, Tokenizer]) -> list[str]:
    """Return a line for each tokenizer, with the tokens that pad, start and end a sequence."""
    sides_by_line: dict[str, list[str]] = {}
    for side, tokenizer in tokenizers.items():
        if not task.layout.writes_ids:
            line = f"{tokenizer.kind} with {len(tokenizer):,} tokens; it only counts tokens for the rules"
            sides_by_line.setdefault(line, []).append(side)
            continue
        special = task.special_ids[side]
        roles = {"pad": special.pad, "start": special.start, "end": special.end}
        tokens = [
            f"no {role} token" if number is None else f"{role} {tokenizer.id_to_token(number)} ({number})"
            for role, number in roles.items()
        ]
        line = f"{tokenizer.kind} with {len(tokenizer):,} tokens; {', '.join(tokens)}"
        if side in task.tags.by_side:
            line += f", tag {tokenizer.id_to_token(task.tags.by_side[side])} ({task.tags.by_side[side]})"
        if tokenizer.model_templates() and not task.fields.has(Kind.MESSAGES):
            line += f"; written as {template_text(task, side, tokenizer)}"
        sides_by_line.setdefault(line, []).append(side)
    lines = [f"Tokenizer of the {' and the '.join(sides)}: {line}" for line, sides in sides_by_line.items()]
    if task.fields.has(Kind.MESSAGES):  # All turns have one tokenizer.
        lines = [f"Tokenizer: {line}" for line in sides_by_line]
    lines += [f"The vocabulary has no {tag}, so {spare} stands for it." for tag, spare in task.tags.spares.items()]
    lines += dict.fromkeys(tokenizer.caveat for tokenizer in tokenizers.values() if tokenizer.caveat)
    return lines + task.notes(tokenizers)


def slow_path_notes(tokenizers: Mapping[str, Tokenizer]) -> list[str]:
    reasons = {side: tokenizer.slow_path_reason for side, tokenizer in tokenizers.items()}
    return [
        f"The {side} was tokenized on the slow path, by the tokenizer's own library: {reason}."
        for side, reason in reasons.items()
        if reason
    ]
