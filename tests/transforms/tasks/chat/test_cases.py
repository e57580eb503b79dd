"""Small inputs in the shapes of public datasets, under templates that behave as some real ones do."""

import json
from pathlib import Path

import pytest

from beam_pipeline import open_dataset
from tests.helpers import hub_file, write_lines
from tests.transforms.tasks.chat.models import causes, conversation, save_model, shown

CASES = Path(__file__).parent / "cases"
WITH_CALLS = f"--chat_template={CASES}/string_arguments.jinja"
LOST_CALL = "the template leaves out or changes the call of message 2 (assistant)"
SNOW = ["<user: Colour of snow?><assistant: ⟦White.>⟧"]


@pytest.fixture
def case(build, tmp_path):
    """Build a case with the template of its name, if there is one."""

    def run(name, *flags, task="chat", vocab=None, ending="jsonl", status=0):
        own = [f"--chat_template={path}" for path in CASES.glob(f"{name}.jinja")]
        inputs = [f"--input={CASES}/{name}.{ending}", f"--vocab={vocab or save_model(tmp_path / 'model')}"]
        return build(f"--task={task}", *inputs, *own, "--no_shuffle", *flags, status=status)

    return run


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("string_arguments", ['<user: Tide at Orsk?><assistant: ⟦tide{"port": "Orsk"}>⟧']),
        ("parts_as_repr", SNOW),
        ("parts_user_vanishes", SNOW),
        ("sharegpt_reasoning", ["<user: Six times nine?><assistant: ⟦Sixty less six. 54>⟧"]),
        ("no_stop_token", ["<user: Snow?<assistant: ⟦White.<⟧"]),
        ("prompt_differs_from_serving", ["<user:\nSnow?><assistant:\n<think>\n⟦\n</think>\n\nWhite.>⟧"]),
        ("tool_turn_newline", ["<user: Tide? ><assistant: ⟦Checking. >⟧<tool: 2 m><assistant: ⟦Two metres. >⟧"]),
    ],
)
def test_the_record_is_what_the_model_should_learn(case, name, expected):
    assert shown(case(name)) == expected


def test_a_turn_that_would_vanish_is_written_in_another_form_or_dropped(case):
    built = case("turns_vanish", "--allow=lost_text")
    assert shown(built) == ["<system: Answer in French.><user: Snow?><assistant: ⟦Blanche.>⟧"]
    unread = "message 2 of messages has a call that is no JSON object with a name"
    assert causes(built) == [(2, "malformed", unread), (3, "lost_text", LOST_CALL)]
    assert json.loads(built.rejects()[0]["text"])["messages"][1]["content"] == "tide()"


def test_other_keys_and_speakers_reach_the_template(case):
    built = case("other_message_keys", WITH_CALLS, "--allow=lost_text")
    assert shown(built) == [
        '<user: tide?><assistant: ⟦tide{"port": "Brest"}>⟧<tool: 06:10><assistant: ⟦At six.>⟧',
        "<user: what is it><assistant: ⟦d>⟧",
        "<user: a><assistant: ⟦b>⟧<user: c><assistant: ⟦d>⟧",
    ]
    assert causes(built) == [(2, "lost_text", "the template does not read the key functions of message 1 (system)")]
    called = "<user: Tide?><assistant: ⟦tide{}>⟧<tool: 2 m><assistant: ⟦Two metres.>⟧"
    assert shown(case("sharegpt_function_call", WITH_CALLS))[0] == called


@pytest.mark.parametrize(("name", "part"), [("reasoning_lost", "reasoning"), ("second_call_lost", "call number 2")])
def test_what_a_template_omits_drops_its_row_and_refuses_the_build_if_it_is_common(case, tmp_path, name, part):
    findings = json.loads(case(name, "--json", status=2).out)["findings"]
    assert ("lost_text", "error") in [(each["code"], each["level"]) for each in findings]
    plain = (json.dumps({"messages": conversation(f"Q{number}", "A")}) for number in range(50))
    built = case(name, f"--input={write_lines(tmp_path / 'plain.jsonl', plain)}")
    cause = f"the template leaves out or changes the {part} of message 2 (assistant)"
    assert {each[1:] for each in causes(built)} == {("lost_text", cause)} and built.counts()["examples"] == 50


def test_marks_against_training_are_heeded(case):
    expected = "<user\n2+2?>\n<assistant\nFive.>\n<user\nNo.>\n<assistant\n⟦Four.>⟧\n"
    assert [text[-len(expected) :] for text in shown(case("other_mask_keys"))] == [expected] * 8
    assert "1 as no_loss" in case("kto_false_trained", status=2).err


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("rejected_trained", ["Human: Is snow cold? Assistant:", " Yes, it is.</s>", " Go away now.</s>"]),
        (
            "dpo_context_trained",
            ["Snow?<|im_end|>\\n<|im_start|>assistant\\n", "White.<|im_end|>\\n", "Green.<|im_end|>\\n"],
        ),
    ],
)
def test_preferences_are_refused_as_chat_and_built_as_pairs(case, command, name, texts):
    assert "--task=preference" in case(name, status=2).err
    lines = command("inspect", case(name, task="preference").folder, "--records=1").out.splitlines()[-4:-1]
    assert [line.split()[0] for line in lines] == ["prompt", "chosen", "rejected"]
    assert all(line.endswith(text) for line, text in zip(lines, texts, strict=True))


def test_a_context_is_in_the_users_turn(case):
    assert "number 0?\nThe bridge was built by a mason from the hills.>" in shown(case("context_column"))[0]


def test_a_start_token_that_only_the_class_of_the_tokenizer_names(case):
    hub_file("openai-community/gpt2")
    built = case("start_token", vocab="hf:openai-community/gpt2")
    assert next(open_dataset(built.folder).numpy("train", 1))["input_ids"][0, 0] == 50256


def test_typed_start_and_end_tokens_are_not_doubled(case):
    hub_file("FacebookAI/xlm-roberta-base")
    built = case("typed_ends", "--match_special_tokens", vocab="hf:FacebookAI/xlm-roberta-base")
    (ids,) = next(open_dataset(built.folder).numpy("train", 1))["input_ids"].tolist()
    assert [n for n in ids if n < 3] == [ids[0], ids[-1]] == [0, 2]


@pytest.mark.parametrize("name", ["jsonmixed", "jsonargs", "jsonauto"])
def test_arrows_json_gives_the_records_of_jsonl(case, name):
    lines, table = (case(name, WITH_CALLS, ending=ending) for ending in ("jsonl", "parquet"))
    assert shown(lines) == shown(table) and not table.counts()["dropped"]


@pytest.mark.parametrize(("name", "rows"), [("shared_prompt", 12), ("sums", 2)])
def test_what_rows_share_makes_no_near_duplicates(case, name, rows):
    assert case(name, "--dedup=near").counts()["examples"] == rows


def test_questions_about_one_passage_are_no_near_duplicates(build, tmp_path):
    passage = json.loads((CASES / "shared_prompt.jsonl").read_text().splitlines()[0])["messages"][0]["content"]
    rows = [conversation(f"{passage} Are {things} named?", "Yes.") for things in ("animals", "vehicles", "refunds")]
    rows += [conversation("Repeat the rules.", passage), conversation("Repeat the rules.", f"{passage} Thanks.")]
    path = write_lines(tmp_path / "a.jsonl", (json.dumps({"messages": each}) for each in rows))
    built = build("--task=chat", f"--input={path}", f"--vocab={save_model(tmp_path / 'm')}", "--dedup=near")
    assert built.reasons() == [(5, "near_duplicate")]


def test_a_token_that_only_the_config_adds_gets_its_id_and_a_build_speaks_of_no_sides(build, tmp_path):
    template = "{% for m in messages %}{{ m.role }}{{ m.content }}<|own|>{% endfor %}"
    listed = {"999": {"content": "<|own|>", "special": True}}
    model = save_model(tmp_path / "m", template=template, added_tokens_decoder=listed)
    built = build("--task=chat", f"--input={CASES}/no_stop_token.jsonl", f"--vocab={model}", serving=True)
    size = len(json.loads((model / "tokenizer.json").read_text())["model"]["vocab"])
    assert next(open_dataset(built.folder).numpy("train", 1))["labels"][0, -1] == size
    said = (built.out + built.err).replace(str(tmp_path), "")
    assert [word for word in ("serving", "source", "target") if word in said] == []
