"""The loss for templates of any form, and the proof that one rendering serves a whole shape of conversation."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.transforms.tasks.chat.models import TEMPLATES, conversation
from transforms.core.ragged import Ragged
from transforms.readers.transcripts import sides_of
from transforms.tasks.chat.loss import Markup
from transforms.tasks.chat.placeholders import UnprovedError
from transforms.tasks.chat.plain_rows import render_plain_rows
from transforms.tasks.chat.rendering import Renderer
from transforms.tasks.chat.sandbox import RenderError

SPECIAL = ["<u>", "<a>", "<e>", "<r>", "</s>", "<|im_start|>", "<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|end|>"]
TWO_EXCHANGES = conversation("Say A", "A", "A?", "B")


def renderer(template):
    markup = Markup([*SPECIAL, "<think>", "</think>"], SPECIAL, "</s>")
    return Renderer(template, {"bos_token": "<s>", "eos_token": "</s>"}, date(2025, 1, 31), markup)


def turns(user="'<u>' + m.content", assistant="'<a>' + m.content + '<e>'", prompt="<a>", end=""):
    """Write a template from the expression for each role."""
    return (
        f"{{% for m in messages %}}{{{{ ({user}) if m.role == 'user' else ({assistant}) }}}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{prompt}{{% else %}}{end}{{% endif %}}"
    )


def marked(pieces):
    return "".join(f"[{piece}]" if number % 2 else piece for number, piece in enumerate(pieces))


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (turns(end="</s>"), "<u>Say A<a>[A<e>]<u>A?<a>[B<e>]</s>"),
        (turns(end="<a>"), "<u>Say A<a>[A<e>]<u>A?<a>[B<e>]<a>"),
        (turns(prompt=""), "<u>Say A[<a>A<e>]<u>A?[<a>B<e>]"),
        (turns(prompt="<a><think>\n"), "<u>Say A<a>[A<e>]<u>A?<a>[B<e>]"),
        (turns(assistant="'<a>' + m.content"), "<u>Say A<a>[A<u>]A?<a>[B]"),
        (turns(assistant="'<a>' + m.content + ('<r>' if loop.last else '<e>')"), "<u>Say A<a>[A<e>]<u>A?<a>[B<r>]"),
        (turns(assistant="'<a>' + m.content | lower + '<e>\n'"), "<u>Say A<a>[a<e>]\n<u>A?<a>[b<e>]\n"),
        (turns("'Q: ' + m.content", "' A: ' + m.content + '\n'", " A:"), "Q: Say A A:[ A\n]Q: A? A:[ B\n]"),
        (turns("'<u>' ~ (messages | length if loop.first) ~ m.content"), "<u>4Say A<a>[A<e>]<u>A?<a>[B<e>]"),
    ],
)
def test_the_loss_is_what_follows_the_prompt_up_to_the_end_of_the_turn(template, expected):
    rendering = renderer(template).alone(TWO_EXCHANGES, None, keeps_typed=False)
    assert marked(rendering.pieces) == expected
    assert renderer(template).by_shape(TWO_EXCHANGES) in (None, (rendering.pieces, ()))


def test_what_the_prompt_opens_has_no_loss_where_the_answer_opens_it_too():
    thinking = renderer(turns(prompt="<a><think>\n"))
    assert (
        marked(thinking.by_shape(conversation("Q", "<think>\nSo</think>A")).pieces)
        == "<u>Q<a><think>\n[So</think>A<e>]"
    )
    assert marked(thinking.by_shape(conversation("Q", "<table>")).pieces) == "<u>Q<a>[<table><e>]"


def test_a_greeting_has_a_loss_and_a_turn_of_weight_0_has_none():
    messages = conversation("", "Hi", "Q", {"content": "Bad", "weight": 0}, "Q", "A")[1:]
    assert marked(renderer(turns()).by_shape(messages).pieces) == "<a>[Hi<e>]<u>Q<a>Bad<e><u>Q<a>[A<e>]"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (turns(prompt="<r>"), "generation prompt ends with '<r>'"),
        (turns(prompt="<a>Sure, "), "generation prompt ends with 'Sure, '"),
        (turns(assistant="'<a><e>'"), "leaves out an answer"),
        (turns(assistant="'<a>' + messages[0].content + m.content + '<e>'"), "the template writes"),
        ("{{ messages | map(attribute='content') | reverse | join('<e>') }}", "before the prompt for it ends"),
    ],
)
def test_a_loss_that_cannot_be_proved_is_refused(template, cause):
    assert renderer(template).by_shape(TWO_EXCHANGES) is None
    with pytest.raises(UnprovedError, match=cause):
        renderer(template).alone(TWO_EXCHANGES, None, keeps_typed=False)


def test_a_conversation_past_the_limit_is_not_rendered():
    endless = conversation(*"QA" * 501)
    assert renderer(turns()).by_shape(endless) is None
    with pytest.raises(UnprovedError, match="limit of 1,000 messages"):
        renderer(turns()).alone(endless, None, keeps_typed=False)


def test_calls_that_a_template_ignores_are_not_learned_as_an_empty_answer():
    with pytest.raises(UnprovedError, match="leaves out the calls"):
        renderer(turns()).alone(conversation("Q", {"content": "", "tool_calls": [{}]}), None, keeps_typed=False)


@pytest.mark.parametrize("code", ["''.__class__.__mro__[1]", "messages.pop()", "lipsum()", "range(10 ** 9)"])
def test_a_template_stays_in_the_sandbox(code):
    with pytest.raises(RenderError):
        renderer(f"{{{{ {code} }}}}").alone(TWO_EXCHANGES, None, keeps_typed=False)


TEXT = st.lists(st.sampled_from(["a", "b", "ab", " ", "\n", "<think>", "</think>", "{", "'"]), max_size=5).map("".join)
OPAQUE = ["c", "c | trim", "c.lstrip('\n')", "(' ' + c + ' ').rstrip()", "c.split('ab')[-1]", "c | replace('b', 'x')"]
OPAQUE += ["c.startswith('a')", "'ab' in c", "c == 'a'", "c in ['a', 'b']", "c | length > 0", "[c, c] | join('-')"]
NOT_OPAQUE = ["c[:2]", "c[0]", "c | length", "c | upper", "[c]", "c | tojson", "c | list | join('.')", "c.strip('a')"]
NOT_OPAQUE += ["'%r' % c", "'{!r}'.format(c)", "c.split() | length", "c < 'b'", "c in 'a b'", "c is lower", "c | first"]
NOT_OPAQUE += ["'ab' in 'a' + c", "{'a': 1}[c]", "[c] == ['a']", "'-'.join(c)", "[[c]] | join", "'a' <= c <= 'b'"]
NOT_OPAQUE += ["[c] | map('length') | sum", "c.startswith('b', 1)", "c | indent", "c == messages[0].content.strip()"]


def using(expression):
    """Return a renderer that writes an expression of `c` after each question."""
    return renderer(
        "{% macro f(c) %}{{ " + expression + " }}{% endmacro %}" + turns("'<u>' + m.content + f(m.content)")
    )


@pytest.mark.parametrize("expression", NOT_OPAQUE)
def test_a_template_that_looks_into_the_text_gets_no_form(expression):
    assert using(expression).by_shape(conversation("Q", "A")) is None


@pytest.mark.parametrize("expression", OPAQUE)
def test_a_form_gives_the_templates_own_output(expression):
    chat = using(expression)
    assert chat.by_shape(conversation("Q", "A"))

    @settings(max_examples=25)
    @given(TEXT)
    def check(question):
        messages = conversation(question, "A")
        rendering = chat.by_shape(messages)
        assert not rendering or "".join(rendering.pieces) == chat._template.render(messages=messages)

    check()


@pytest.mark.parametrize("family", sorted(TEMPLATES.keys() - {"clock"}))
def test_the_main_families_are_rendered_once_for_each_shape(family):
    chat = renderer(TEMPLATES[family])
    for number in range(20):
        space = " \n"[number % 2] * (number % 3)
        assert chat.by_shape(conversation(f"{space}Q{number}", f"<think>\nR{number}\n</think>\n\nA{space}"))
    assert chat._form_of.cache_info().misses <= 3


TRIMMING = [renderer(TEMPLATES[family]) for family in ("llama2", "qwen3")]


@given(
    st.lists(st.lists(TEXT.map(lambda text: text + "\xa0\ufdd0"[: len(text) % 3]), min_size=2, max_size=4), min_size=1)
)
@settings(max_examples=30)
def test_rows_that_are_filled_in_together_equal_those_that_are_filled_in_alone(texts):
    rows = [conversation(*each) for each in [*texts, [" Ž\n", "\u3000a "]]]
    sides = [Ragged.of_text(each) for each in zip(*map(sides_of, rows), strict=True)]
    for chat in TRIMMING:
        groups = list(render_plain_rows(*sides, chat))
        assert any(len(texts) in group.rows for group in groups)
        for group in groups:
            assert group.pieces.strings() == [piece for row in group.rows for piece in chat.by_shape(rows[row]).pieces]
