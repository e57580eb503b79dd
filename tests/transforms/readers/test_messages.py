"""Reading the many forms of a message, and of a pair, into one."""

import json

import pytest

from tests.transforms.tasks.chat.models import conversation, conversation_in
from transforms.readers.tables.conversations import ConversationShape
from transforms.readers.tables.messages import UnreadableError, read_messages

CALL = {"type": "function", "function": {"name": "f", "arguments": {"a": None}}}
SPELLED = '{"name": "f", "arguments": {"a": null}}'
CALLING = {"role": "assistant", "content": "", "tool_calls": [CALL]}
SAYING = {"role": "assistant", "content": "A"}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": '{"a": null}'}}, CALLING),
        ({"role": "assistant", "tool_calls": json.dumps([CALL])}, CALLING),
        ({"from": "function_call", "value": f"[{SPELLED}, {SPELLED}]"}, CALLING | {"tool_calls": [CALL, CALL]}),
        ({"from": "function_call", "value": f"<think>R</think>{SPELLED}"}, CALLING | {"reasoning_content": "R"}),
        ({"role": "assistant", "content": [{"type": "tool_use", "name": "f", "input": {"a": None}}]}, CALLING),
        ({"from": "observation", "value": {"m": 2}}, {"role": "tool", "content": '{"m": 2}'}),
        ({"role": "Bot", "text": "A", "tool_calls": [], "weight": 1, "masked": False, "reasoning": " "}, SAYING),
        (SAYING | {"content": [{"type": "thinking", "thinking": "R"}, "A"]}, SAYING | {"reasoning_content": "R"}),
        (SAYING | {"content": [{"type": "text", "text": t} for t in ("A", "B ", "C")]}, SAYING | {"content": "A\nB C"}),
        ({"from": "gpt", "value": "A", "mood": "calm", "train": False}, SAYING | {"mood": "calm", "weight": 0}),
    ],
)
def test_each_form_of_a_message(given, expected):
    assert read_messages([given], "messages") == [expected]


@pytest.mark.parametrize(
    ("row", "reason", "cause"),
    [
        ({"m": [SAYING | {"content": [{"type": "image_url", "text": ""}]}]}, "image", "message 1 of m holds an image"),
        ({"m": [SAYING], "images": ["a.png"]}, "image", "the row holds an image"),
        ({"m": [SAYING, {"from": "bing", "value": "A"}]}, "malformed", "message 2 of m is from 'bing'"),
        (
            {"m": [SAYING | {"function_call": {"name": "f", "arguments": "{"}}]},
            "malformed",
            "arguments that are no JSON",
        ),
        ({"m": [SAYING], "tools": "f()"}, "malformed", "tools is no list"),
    ],
)
def test_an_unreadable_row_has_a_cause(row, reason, cause):
    with pytest.raises(UnreadableError, match=cause) as raised:
        ConversationShape("m", "m").messages(row)
    assert raised.value.reason == reason


def test_a_system_field_joins_the_system_message():
    row = {"m": conversation("Q", "A", system="Two"), "system_prompt": "One"}
    assert conversation_in(ConversationShape("m", "m"), row)[0] == conversation("Q", "A", system="One\n\nTwo")


GOOD, BAD = conversation("Q", "A"), conversation("Q", "B")


@pytest.mark.parametrize(
    ("prompt", "row"),
    [
        ("chosen", {"chosen": GOOD, "rejected": BAD}),
        ("prompt", {"prompt": "Q", "chosen": GOOD, "rejected": BAD}),
        ("prompt", {"prompt": GOOD[:1], "chosen": GOOD[1:], "rejected": BAD[1:]}),
        ("prompt", {"prompt": "Q", "chosen": GOOD[1], "rejected": BAD[1]}),
        ("instruction", {"instruction": "Q", "input": "", "chosen": "A", "rejected": "B"}),
    ],
)
def test_each_form_of_a_pair(prompt, row):
    messages, _ = conversation_in(ConversationShape(prompt, "chosen", is_pair=True), row)
    assert messages == [*GOOD, BAD[1]]
