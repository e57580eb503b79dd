"""The loss for templates of any form, and the proof that one rendering serves a whole shape of conversation."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.transforms.tasks.chat.models import TEMPLATES, conversation
from transforms.core.errors import InputError
from transforms.core.messages import Messages
from transforms.tasks.chat import sandbox
from transforms.tasks.chat.forms import CALLING
from transforms.tasks.chat.loss import Markup
from transforms.tasks.chat.placeholders import UnprovedError
from transforms.tasks.chat.plain_rows import render_plain_rows
from transforms.tasks.chat.rendering import Renderer
from transforms.tasks.chat.sandbox import RenderError

SPECIAL = ["<u>", "<a>", "<e>", "<r>", "</s>", "<|im_start|>", "<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|end|>"]
TWO_EXCHANGES = conversation("Say A", "A", "A?", "B")


def renderer(template, turns=None):
    markup = Markup([*SPECIAL, "<think>", "</think>"], SPECIAL, "</s>")
    return Renderer(template, {"bos_token": "<s>", "eos_token": "</s>"}, date(2025, 1, 31), markup, turns)


def turns(user="'<u>' + m.content", assistant="'<a>' + m.content + '<e>'", prompt="<a>", end=""):
    """Write a template from the expression for each role."""
    return (
        f"{{% for m in messages %}}{{{{ ({user}) if m.role == 'user' else ({assistant}) }}}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{prompt}{{% else %}}{end}{{% endif %}}"
    )


def marked(records):
    return " | ".join(
        "".join(f"[{piece}]" if n % 2 else piece for n, piece in enumerate(each.pieces)) for each in records
    )


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (turns(end="</s>"), "<u>Say A<a>[A<e>]<u>A?<a>[B<e>]</s>"),
        (turns(end="<a>"), "<u>Say A<a>[A<e>]<u>A?<a>[B<e>]<a>"),
        (turns(prompt=""), "<u>Say A[<a>A<e>]<u>A?[<a>B<e>]"),
        (
            turns(prompt="<a><think>\n"),
            "<u>Say A<a><think>\n[\n</think>\n\nA<e>] | <u>Say A<a>A<e><u>A?<a><think>\n[\n</think>\n\nB<e>]",
        ),
        (
            turns(prompt="<a><think></think>"),
            "<u>Say A<a><think></think>[A<e>] | <u>Say A<a>A<e><u>A?<a><think></think>[B<e>]",
        ),
        (turns(assistant="'<a>' + m.content"), "<u>Say A<a>[A<u>]A?<a>[B<u>]"),
        (
            turns(assistant="'<a>' + m.content + ('<r>' if loop.last else '<e>')"),
            "<u>Say A<a>[A<r>] | <u>Say A<a>A<e><u>A?<a>[B<r>]",
        ),
        (turns(assistant="'<a>' + m.content | lower + '<e>\n'"), "<u>Say A<a>[a<e>]\n<u>A?<a>[b<e>]\n"),
        (
            turns("'Q: ' + m.content", "' A: ' + m.content + '\n'", " A:"),
            "Q: Say A A:[ A\n</s>] | Q: Say A A: A\nQ: A? A:[ B\n</s>]",
        ),
        (
            turns("'<u>' ~ (messages | length if loop.first) ~ m.content"),
            "<u>1Say A<a>[A<e>] | <u>3Say A<a>A<e><u>A?<a>[B<e>]",
        ),
    ],
)
def test_the_loss_is_what_follows_the_prompt_up_to_the_end_of_the_turn(template, expected):
    rendering = renderer(template).alone(TWO_EXCHANGES, None, keeps_typed=False)
    assert marked(rendering) == expected
    assert renderer(template).by_shape(TWO_EXCHANGES) in (None, [(each.pieces, ()) for each in rendering])


def test_what_the_prompt_opens_has_no_loss_where_the_answer_opens_it_too():
    thinking = renderer(turns(prompt="<a><think>\n"))
    assert marked(thinking.by_shape(conversation("Q", "<think>\nSo</think>A"))) == "<u>Q<a><think>\n[So</think>A<e>]"


def test_a_greeting_has_a_loss_and_a_turn_of_weight_0_has_none():
    messages = conversation("", "Hi", "Q", {"content": "Bad", "weight": 0}, "Q", "A")[1:]
    assert marked(renderer(turns()).by_shape(messages)) == "<a>[Hi<e>]<u>Q<a>Bad<e><u>Q<a>[A<e>]"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (turns(prompt="<r>"), "generation prompt ends with '<r>'"),
        (turns(prompt="<a>Sure, "), "generation prompt ends with 'Sure, '"),
        (turns(assistant="'<a><e>'"), r"leaves out or changes the text of message 2 \(assistant\)"),
        (turns(assistant="'<a>' + m.content | replace('A', 'x') + '<e>'"), "changes the text of message 2"),
        (turns(assistant="'<a>' + messages[0].content + m.content + '<e>'"), "the template writes"),
        ("{{ messages | map(attribute='content') | reverse | join('<e>') }}", "the text of message 2"),
    ],
)
def test_a_loss_that_cannot_be_proved_is_refused(template, cause):
    assert renderer(template).by_shape(TWO_EXCHANGES) is None
    with pytest.raises(UnprovedError, match=cause):
        renderer(template).alone(TWO_EXCHANGES, None, keeps_typed=False)


def test_what_is_rendered_grows_in_step_with_the_turns(monkeypatch):
    sizes, render = [], sandbox.render
    chat = renderer(TEMPLATES["chatml"])
    monkeypatch.setattr(sandbox, "render", lambda *a, **k: sizes.append(len(a[2])) or render(*a, **k))
    for exchanges in (100, 600):
        sizes.clear()
        texts = [f"{letter}{number}" for number in range(exchanges) for letter in "QA"]
        (record,) = chat.alone(conversation(*texts), None, keeps_typed=False)
        assert record.pieces[1::2] == [f"{answer}<|im_end|>" for answer in texts[1::2]]
        assert sum(sizes) < 20 * exchanges


def test_a_template_that_numbers_its_turns_or_rewrites_a_late_one_is_not_misjudged_from_nearby_turns():
    texts = [f"{letter}{number}" for number in range(20) for letter in "QA"]
    (record,) = renderer(turns("'<u>' ~ loop.index ~ m.content")).by_shape(conversation(*texts))
    assert record.pieces[1::2] == [f"{answer}<e>" for answer in texts[1::2]]
    late = renderer(turns(assistant="'<a>' + ('' if loop.index == 30 and not loop.last else m.content) + '<e>'"))
    with pytest.raises(UnprovedError, match="message 30"):
        late.alone(conversation(*texts), None, keeps_typed=False)


def test_a_conversation_that_needs_too_many_records_is_not_rendered():
    with pytest.raises(UnprovedError, match="more than 500"):
        renderer(turns(), "each").alone(conversation(*"QA" * 501), None, keeps_typed=False)


@pytest.mark.parametrize(
    "code",
    [
        "{{ 'ab' * 10 ** 8 }}",
        "{{ 9 ** (10 ** 6) }}",
        "{{ 'a' | center(10 ** 8) }}",
        "{{ 'a'.ljust(10 ** 8) }}",
        "{{ '%100000000s' % 'a' }}",
        "{{ '{:>100000000}'.format('a') }}",
        "{{ ('a' * 10000).replace('a', 'b' * 10000) }}",
        "{% set n = namespace(t='a') %}{% for _ in range(27) %}{% set n.t = n.t ~ n.t %}{% endfor %}",
        "{% set t = 'a' * 10 ** 6 %}{% for _ in range(100) %}{{ t }}{% endfor %}",
    ],
)
def test_a_template_makes_nothing_past_the_limit_of_size(code):
    environment = sandbox.ChatEnvironment(None)
    with pytest.raises(RenderError, match="more than the limit"):
        sandbox.render(environment.limited(environment.parse(code)), {}, [], None, prompt=False)


def test_a_template_that_runs_too_long_ends_the_build(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.05)
    with pytest.raises(InputError, match="takes more than the limit"):
        renderer("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}")


def test_words_of_the_templates_own_are_not_taken_for_written_reasoning():
    chat = renderer("Give your reasoning and each thought within <think>." + turns())
    reasoned = conversation("Q", {"content": "A", "reasoning_content": "R"})
    assert chat.by_shape(reasoned)[0].pieces[1] == "<think>\nR\n</think>\n\nA<e>"


def test_calls_that_a_template_ignores_are_not_learned_as_an_empty_answer():
    with pytest.raises(UnprovedError, match="the call of message 2"):
        renderer(turns()).alone(conversation("Q", CALLING), None, keeps_typed=False)


@pytest.mark.parametrize("code", ["''.__class__.__mro__[1]", "messages.pop()", "lipsum()", "range(10 ** 9)"])
def test_a_template_stays_in_the_sandbox(code):
    with pytest.raises(RenderError):
        renderer(f"{{{{ {code} }}}}").alone(TWO_EXCHANGES, None, keeps_typed=False)


TEXT = st.lists(st.sampled_from(["a", "b", "ab", " ", "\n", "<think>", "</think>", "{", "'"]), max_size=5).map("".join)
OPAQUE = ["c", "c | trim", "c.lstrip('\n')", "(' ' + c + ' ').rstrip()", "c.split('ab')[-1]", "c | replace('b', 'x')"]
OPAQUE += ["c.startswith('a')", "'ab' in c", "c == 'a'", "c in ['a', 'b']", "c | length > 0", "[c, c] | join('-')"]
OPAQUE += ["c | tojson", "{'k': [c | trim, 1]} | tojson(indent=1)"]
NOT_OPAQUE = [
    "c[:2]",
    "c[0]",
    "c | length",
    "c | upper",
    "[c]",
    "c | tojson | length",
    "'n' in c | tojson",
    "c | list | join('.')",
    "c.strip('a')",
]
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
        assert not rendering or "".join(rendering[0].pieces) == chat._template.render(messages=messages)

    check()


@pytest.mark.parametrize("family", sorted(TEMPLATES.keys() - {"clock"}))
def test_the_main_families_are_rendered_once_for_each_shape(family):
    chat = renderer(TEMPLATES[family])
    for number in range(20):
        space = " \n"[number % 2] * (number % 3)
        assert chat.by_shape(conversation(f"{space}Q{number}", f"<think>\nR{number}\n</think>\n\nA{space}"))
    assert chat._traced_shape.cache_info().misses <= 3


TRIMMING = [renderer(TEMPLATES[family]) for family in ("llama2", "qwen3")]


@given(
    st.lists(st.lists(TEXT.map(lambda text: text + "\xa0\ufdd0"[: len(text) % 3]), min_size=2, max_size=4), min_size=1)
)
@settings(max_examples=30)
def test_rows_that_are_filled_in_together_equal_those_that_are_filled_in_alone(texts):
    rows = [conversation(*each) for each in [*texts, [" Ž\n", "\u3000a "]]]
    for chat in TRIMMING:
        groups = list(render_plain_rows(Messages.of(rows, "user"), chat))
        assert any(len(texts) in group.rows for group in groups)
        together = {}
        for group in groups:
            size = len(group.pieces) // len(group.rows)
            for place, row in enumerate(group.rows.tolist()):
                together.setdefault(row, []).append(group.pieces.strings()[place * size : (place + 1) * size])
        assert together == {row: [each.pieces for each in chat.by_shape(rows[row])] for row in together}
