"""Turning rows of conversations into ids, with the spans of them that carry a loss."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

import jinja2
import numpy as np

from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.messages import VARIABLES, Message, without_loss, without_tools
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.core.table import Table
from transforms.core.token_finder import TokenFinder
from transforms.tasks.chat.forms import ANSWER, CALLING, GUIDANCE, QUESTION, THOUGHTFUL
from transforms.tasks.chat.loss import Markup, OtherPromptError, is_trained
from transforms.tasks.chat.placeholders import LostTextError, UnprovedError
from transforms.tasks.chat.plain_rows import RenderedRows, render_plain_rows
from transforms.tasks.chat.rendering import Renderer, Rendering
from transforms.tasks.chat.sandbox import RenderError
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.chat_config import ChatConfig
from transforms.tokenizers.rendered import RenderedEncoder, RenderedText

_BATCH_BYTES = 1 << 21  # The text is copied several times on its way, so the rows are taken in batches.
LOSS = "loss"  # This column of the ids has the start and stop of each span with a loss, counted through both sides.
EARLIER_IDS, EARLIER_SPANS = "earlier_ids", "earlier_spans"  # Each earlier record of a row has a length and one span.
_DEFAULT_TOKENS = {"bos_token": "start", "unk_token": "unknown"}
WITHOUT_TEMPLATE = (
    "{% if tools or messages | map(attribute='role') | list not in (['user'], ['user', 'assistant']) %}"
    "{{ raise_exception('the tokenizer has no chat template, so a row must be one prompt and one completion; "
    "give one with --chat_template') }}{% endif %}"
    "{% for message in messages %}{% set text = message.content %}"
    "{% if loop.first and bos_token and not (matches and text.startswith(bos_token)) %}{{ bos_token }}{% endif %}"
    "{{ text }}{% if not loop.first and not (matches and text.endswith(eos_token)) %}{{ eos_token }}{% endif %}"
    "{% endfor %}"
)
Fault = tuple[str, str]  # the reason for which a row is dropped, and the cause


@dataclass(frozen=True, kw_only=True)
class ChatOptions:
    """Holds what decides a conversation's ids, apart from the tokenizer."""

    start_ids: tuple[int, ...]  # what stands before a prompt where there is no chat template
    end_id: int
    today: date | None = None
    variables: str = "{}"  # the user's own variables for the template, as JSON
    turns: str | None = None  # as --chat_turns


class ConversationEncoder:
    """Renders and encodes conversations. It refuses a template whose loss cannot be proved for a single exchange."""

    def __init__(self, tokenizer: Tokenizer, options: ChatOptions) -> None:
        self._encoder = RenderedEncoder(tokenizer)
        self._keeps_typed = not tokenizer.options.match_special_tokens
        special = [token.text for token in self._encoder.tokens if token.is_special]
        end_token = tokenizer.id_to_token(options.end_id)
        escaped = [json.dumps(token)[1:-1] for token in (*special, end_token)]  # as in the keys of a transcript
        self._typed_tokens = TokenFinder(sorted({*special, end_token, *escaped}))
        self._markup = Markup([token.text for token in self._encoder.tokens], special, end_token)

        self._options = options

        config = tokenizer.options.config.chat or ChatConfig()
        self.has_template = config.template is not None
        self._source = config.template or WITHOUT_TEMPLATE
        self._variables = self._tokens(tokenizer, config) | json.loads(options.variables)
        name = f"The chat template for {tokenizer.name}"
        try:
            self._renderer = self._tool_renderer = self._renderer_of(self._source)
            if config.tool_template:
                self._tool_renderer = self._renderer_of(config.tool_template)
            self.sample = self._renderer.alone([QUESTION, ANSWER], None, keeps_typed=False)[0].pieces
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{name} cannot be read, at its line {error.lineno}: {error.message} Give another with --chat_template."
            ) from None
        except RenderError as error:
            way_out = "Give another with --chat_template, or set a variable that it needs with --chat_option."
            if "strftime_now" in str(error):
                way_out = "It asks for today's date, and a dataset must not depend on the clock. Give --chat_date."
            raise InputError(f"{name} fails on one question and one answer: {error}. {way_out}") from None
        except LostTextError as error:
            raise InputError(
                f"{name} is given one question and one answer, and {error}. Give another with --chat_template."
            ) from None
        except UnprovedError as error:
            raise InputError(
                f"{name} does not show which tokens the assistant must produce: {error}. "
                "Give another with --chat_template."
            ) from None
        self.splits_rows = self._renderer.splits_rows or self._tool_renderer.splits_rows
        header = self.sample[1].partition("ANSWER")[0]
        self.lacks_generation_prompt = bool(header.strip()) and "add_generation_prompt" not in self._source

    def _tokens(self, tokenizer: Tokenizer, config: ChatConfig) -> dict[str, Any]:
        """Return the special tokens that the template may name."""
        tokens: dict[str, Any] = {"eos_token": self._markup.end_token}
        if not self.has_template:
            start = "".join(map(tokenizer.id_to_token, self._options.start_ids))
            return tokens | {"bos_token": start, "matches": not self._keeps_typed}
        if "eos_token" not in dict(config.tokens):  # Then transformers takes them all from the tokenizer's class.
            ids = {name: tokenizer.special_id(role) for name, role in _DEFAULT_TOKENS.items()}
            tokens |= {name: tokenizer.id_to_token(each) for name, each in ids.items() if each is not None}
            if self._markup.end_token == "<|endoftext|>":  # GPT-2's class has this one token for all roles.
                tokens = dict.fromkeys(_DEFAULT_TOKENS, self._markup.end_token) | tokens
        return tokens | dict(config.tokens)

    def _renderer_of(self, source: str, **variables: Any) -> Renderer:
        turns = "all" if self._options.turns == "last" else self._options.turns
        return Renderer(source, self._variables | variables, self._options.today, self._markup, turns)

    @cached_property
    def option_for_reasoning(self) -> str | None:
        """Find the variable with which the template serves a prompt that leaves room for reasoning."""
        names = sorted(word for word in self._renderer.form.words if re.fullmatch(r"(\w+_)?(thinking|reasoning)", word))
        for name in names:
            with suppress(RenderError, UnprovedError):
                renderer = self._renderer_of(self._source, **{name: True})
                renderer.alone([QUESTION, THOUGHTFUL], None, keeps_typed=False)
                return f"--chat_option={name}=true"
        return None

    def omissions(self) -> list[str]:
        """Name the kinds of text that the template does not write in any form."""
        probes = {
            "system prompts": self._renderer.writes([GUIDANCE, QUESTION, ANSWER]),
            "reasoning": self._renderer.writes([QUESTION, THOUGHTFUL]),
            "lists of tools": self._tool_renderer.lists_tools,
            "calls": self._tool_renderer.writes([QUESTION, CALLING]),
        }
        return [name for name, is_written in probes.items() if not is_written]

    def encode_block(self, block: Block) -> Block:
        """Give a block the ids and the loss of each row's last record. The target's ids start with its last answer."""
        block, ids, loss, counts = self.encode_records(block)
        lasts = np.cumsum(counts) - 1
        earlier_records = {}
        if len(ids) > len(lasts):
            earlier = np.delete(np.arange(len(ids)), lasts)
            spans = np.column_stack([ids.lengths[earlier], loss[earlier].compact().values.reshape(-1, 2)])
            sizes = np.add.reduceat(ids.lengths, lasts - counts + 1) - ids.lengths[lasts]
            earlier_records = {
                EARLIER_IDS: Ragged.from_lengths(ids[earlier].compact().values, sizes),
                EARLIER_SPANS: Ragged.from_lengths(spans.ravel(), 3 * (counts - 1)),
            }
            ids, loss = ids[lasts].compact(), loss[lasts]
        last_answer = ids.starts + loss.values[loss.stops - 2]
        sides = {"source": replace(ids, stops=last_answer), "target": replace(ids, starts=last_answer)}
        return replace(block, ids=Table(sides | {LOSS: loss} | earlier_records))

    def encode_records(self, block: Block) -> tuple[Block, Ragged, Ragged, np.ndarray]:
        """Return the block without its faulty rows, the ids and the loss of their records, and how many each has."""
        sizes = np.cumsum(np.sum([column.lengths for column in block.text.columns.values()], axis=0))
        borders = np.flatnonzero(np.diff(sizes // _BATCH_BYTES)) + 1
        faults: dict[int, Fault] = {}
        parts = [self._encode_rows(block.columns, rows, faults) for rows in np.split(np.arange(len(block)), borders)]
        ids, loss, owners = zip(*parts, strict=True)
        counts = np.unique(np.concatenate(owners), return_counts=True)[1]
        return block.drop_for_causes(faults), Ragged.concatenate(ids), Ragged.concatenate(loss), counts

    def _encode_rows(
        self, columns: Table, rows: np.ndarray, faults: dict[int, Fault]
    ) -> tuple[Ragged, Ragged, np.ndarray]:
        """Return the ids, the loss and the row of each record, and add the rows that have none to `faults`."""
        sides = columns.take(rows)
        has_typed = np.zeros(len(rows), bool)
        for text in sides.texts().columns.values() if self._keeps_typed else ():
            has_typed |= self._typed_tokens.rows_with_any(text)
        untyped = np.flatnonzero(~has_typed)
        groups = self._plain_rows(sides.take(untyped))
        places = [untyped[group.rows] for group in groups]
        counts = [np.full(len(group.rows), len(group.pieces) // len(group.rows)) for group in groups]

        left = np.setdiff1d(np.arange(len(rows)), np.concatenate([untyped[:0], *places]))
        others = zip(*(column[left].tolist() for column in sides.columns.values()), strict=True)
        owners, renderings = [], []
        for place, outcome in zip(
            left.tolist(), map(self._records_or_fault, others, has_typed[left].tolist()), strict=True
        ):
            if isinstance(outcome, list):
                owners += [place] * len(outcome)
                renderings += outcome
            else:
                faults[int(rows[place])] = outcome
        if not groups and not renderings:
            return Ragged.of([]), Ragged.of([]), rows[:0]

        # The rows that were rendered one by one come last, until the ids are put in order.
        all_places = np.concatenate([*places, np.array(owners, np.int64)])
        counts.append(np.array([len(each.pieces) for each in renderings], np.int64))
        last_pieces = Ragged.of_text([piece for each in renderings for piece in each.pieces])
        pieces = Ragged.concatenate([*(group.pieces for group in groups), last_pieces])
        ids, loss = self._encode(pieces, np.concatenate(counts), [each.typed for each in renderings])
        order = np.argsort(all_places, kind="stable")
        return ids[order], loss[order], rows[all_places[order]]

    def _plain_rows(self, sides: Table) -> list[RenderedRows]:
        conversations = sides["source"].followed_by(sides["target"])
        return list(render_plain_rows(conversations, self._renderer, only_last=self._options.turns == "last"))

    def _records_or_fault(self, sides: Sequence[list[Message]], has_typed: bool) -> list[Rendering] | Fault:
        prompt, tools = without_tools(sides[0])
        try:
            records = self._records(prompt, sides[1:], tools, has_typed)
        except RenderError as error:
            return "template_error", str(error)
        except OtherPromptError as error:
            option = self.option_for_reasoning
            return error.reason, f"{error}; reasoning needs {option}" if option else str(error)
        except UnprovedError as error:
            return error.reason, str(error)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            return "malformed", "a key of a message holds a value that no template takes"
        return records or ("no_loss", "every answer is marked as one not to train on")

    def _records(
        self, prompt: list[Message], answers: Sequence[list[Message]], tools: Any, has_typed: bool
    ) -> list[Rendering]:
        messages = prompt + answers[0]
        if self._options.turns == "last":
            last = max((turn for turn, message in enumerate(messages) if is_trained(message)), default=0)
            messages = [*without_loss(messages[:last]), *messages[last:]]
        return self._rendered(self._tool_renderer if tools else self._renderer, messages, tools, has_typed)

    def _rendered(self, renderer: Renderer, messages: list[Message], tools: Any, has_typed: bool) -> list[Rendering]:
        if VARIABLES in messages[0]:
            messages = [dict(messages[0]), *messages[1:]]
            variables = json.dumps(messages[0].pop(VARIABLES), ensure_ascii=False)
            if has_typed and self._markup.special.search(variables):
                raise UnprovedError(f"{VARIABLES} holds a special token")
            renderer = _with_variables(renderer, variables)
        if not has_typed and (records := renderer.by_shape(messages, tools)):
            return records
        if has_typed and not self._encoder.can_keep_typed_tokens:
            raise UnprovedError("this tokenizer cannot tell a typed special token from the template's own")
        return renderer.alone(messages, tools, keeps_typed=has_typed)

    def _encode(self, pieces: Ragged, counts: np.ndarray, typed_in_last: Sequence[Any]) -> tuple[Ragged, Ragged]:
        """Encode rows of `counts` pieces. `typed_in_last` has the typed tokens of each of the last rows."""
        firsts = np.cumsum(counts) - counts
        rows = Ragged(pieces.values, pieces.starts[firsts], pieces.stops[firsts + counts - 1])
        span_rows, numbers = numbered_repeats(counts // 2)
        with_loss = pieces[firsts[span_rows] + 2 * numbers + 1]
        last_rows = enumerate(typed_in_last, len(rows) - len(typed_in_last))
        typed = [np.add(spans, rows.starts[row]) for row, spans in last_rows if spans]
        text = RenderedText(
            rows,
            spans=np.column_stack([with_loss.starts, with_loss.stops]),
            span_rows=span_rows,
            typed=np.concatenate([np.zeros((0, 2), np.int64), *typed]),
        )
        ids, borders = self._encoder.encode(text)
        return ids, Ragged.from_lengths(borders.astype(np.int32).ravel(), counts - 1)


@lru_cache(maxsize=64)
def _with_variables(renderer: Renderer, variables: str) -> Renderer:
    return renderer.with_variables(json.loads(variables))


@lru_cache(maxsize=1)
def encoder_for(kind: Any, tokenizer: Tokenizer, options: ChatOptions) -> ConversationEncoder:
    """Return the encoder of this class that a process's threads share, with the shapes that it has rendered so far."""
    return kind(tokenizer, options)
