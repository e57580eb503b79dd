"""--task=chat, from its input to its batches."""

import json

import pyarrow
import pyarrow.parquet
import pytest

import beam_pipeline
from beam_pipeline import open_dataset
from tests.helpers import write_lines
from tests.transforms.tasks.chat.models import TEMPLATES, conversation, encoded, save_model, without_tags
from transforms import storage
from transforms.core.errors import InputError
from transforms.core.messages import without_tools
from transforms.readers.detection import open_table
from transforms.readers.fields import Fields
from transforms.readers.tables.conversations import as_messages
from transforms.tasks.chat.forms import CALLING

ONE, TWO = conversation("Say\nParis", "Yes"), conversation("Hi", "Ho", "Say\nParis", "Yes", system="Be brief")
SPEAKERS = {"user": "human", "assistant": "gpt"}
ALPACA = {"instruction": "Say", "input": "Paris", "output": "Yes"}
SHAPES = {
    "messages": [{"messages": ONE, "prompt": "Say"}, {"messages": TWO}],
    "sharegpt": [
        {
            "conversations": [{"from": SPEAKERS[each["role"]], "value": each["content"]} for each in rest],
            "system": system,
        }
        for rest, system in ((ONE, None), (TWO[1:], "Be brief"))
    ],
    "lists": [{"prompt": each[:-1], "completion": each[-1:]} for each in (ONE, TWO)],
    "strings": [{"prompt": "Say\nParis", "completion": "Yes"}],
    "alpaca": [ALPACA, ALPACA | {"system": "Be brief", "history": [["Hi", "Ho"]]}],
}


def write_rows(path, rows):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_struct_array(pyarrow.array(rows)), path)
        return path
    return write_lines(path, map(json.dumps, rows) if path.suffix == ".jsonl" else [json.dumps(rows, indent=1)])


def read(path, **named):
    """Return each row's messages and tools, or None if it is faulty."""
    fields = Fields({"source": None, "target": None} | named, takes_conversations=True)
    (rows,) = open_table(storage.info(str(path)), fields).preview(1 << 20).parts
    columns = as_messages(rows.text)
    found = zip(
        columns["source"].followed_by(columns["target"]).tolist(),
        sum(rows.faults.values(), 0 * rows.lines),
        strict=True,
    )
    return [None if is_faulty else without_tools(messages) for messages, is_faulty in found]


def with_loss(tokenizer, result):
    return tokenizer.decode([label for label in result[1] if label != -100])


@pytest.mark.parametrize("ending", ["jsonl", "json", "parquet"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_conversations(tmp_path, shape, ending):
    rows = SHAPES[shape]
    assert read(write_rows(tmp_path / f"rows.{ending}", rows)) == [(ONE, None), (TWO, None)][: len(rows)]


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_further_keys_and_tools_are_kept_and_nulls_are_not(tmp_path, ending):
    messages = conversation({"content": "\ufdd0user\n", "name": "Ann"}, CALLING | {"mood": "＂1"})
    rows = [{"dialog": messages, "tools": '[{"name": "f"}]'}, {"dialog": ONE, "tools": None}]
    assert read(write_rows(tmp_path / f"a.{ending}", rows), source="dialog") == [
        (messages, [{"type": "function", "function": {"name": "f"}}]),
        (ONE, None),
    ]


def test_rows_of_another_form_are_malformed_and_two_shapes_are_refused(tmp_path):
    wrong = ["text", ["text"], [{"from": "bing", "value": "A"}], [{"role": "user", "content": [{"type": "image"}]}]]
    assert read(write_rows(tmp_path / "a.jsonl", [{"messages": each} for each in (ONE, *wrong)]))[1:] == [None] * 4
    with pytest.raises(InputError, match="Pass --source_field=messages"):
        read(write_rows(tmp_path / "b.jsonl", [{"messages": ONE} | ALPACA]))
    with pytest.raises(InputError, match="Alpaca's fields"):
        read(write_lines(tmp_path / "c.csv", ["instruction,input,output", "Say it.,,Yes it is."]))


def test_a_flat_table_and_a_score_beside_the_messages(tmp_path):
    assert read(write_lines(tmp_path / "a.csv", ["completion,prompt", 'Yes,"Say\nParis"'])) == [(ONE, None)]
    path = write_rows(tmp_path / "a.parquet", [{"messages": ONE, "stars": 4.5}])
    fields = Fields({"source": None, "target": None}, scores=("stars",), takes_conversations=True)
    assert open_table(storage.info(str(path)), fields).preview(99).parts[0].text["score/stars"].tolist() == [4.5]


@pytest.mark.parametrize("family", ["chatml", "llama2", "phi3"])
def test_a_typed_special_token_stays_text(tmp_path, family):
    rows = [conversation("a</s>", "Yes</s>a"), conversation("a", {"content": "Yes", "name": "</s>"})]
    model = save_model(tmp_path, family)
    tokenizer, (typed, plain) = encoded(model, rows)
    (matched, _) = encoded(model, rows, match_special_tokens=True)[1]
    assert typed[0].count(2) == plain[0].count(2) < matched[0].count(2)
    assert "Yes</s>a" in with_loss(tokenizer, typed) and "a</s>" not in with_loss(tokenizer, typed)


def test_without_a_template_a_row_is_the_prompt_the_completion_and_the_end(tmp_path):
    rows = [conversation("Say: ", "Paris"), TWO]
    tokenizer, ((ids, labels), longer) = encoded(save_model(tmp_path, template=""), rows)
    assert [tokenizer.id_to_token(n) for n in ids] == [*"Say:", "ĠParis", "</s>"]
    assert labels == [-100] * 4 + ids[4:] and longer == "template_error"


def test_the_templates_file_beats_the_config_and_tools_choose_their_own(tmp_path):
    named = [{"name": name, "template": name[0].upper() + TEMPLATES["chatml"]} for name in ("default", "tool_use")]
    model = save_model(tmp_path, template=named)
    firsts = [encoded(model, [ONE], tools=tools) for tools in (None, [{}])]
    (model / "chat_template.jinja").write_bytes(b"\xef\xbb\xbfF" + TEMPLATES["chatml"].replace("\n", "\r\n").encode())
    firsts.append(encoded(model, [ONE]))
    assert [tokenizer.id_to_token(results[0][0][0]) for tokenizer, results in firsts] == ["D", "T", "F"]


def test_options_reach_the_template_and_the_clock_does_not(tmp_path):
    tokenizer, (result,) = encoded(save_model(tmp_path, "qwen3"), [ONE], chat_option=["enable_thinking=false"])
    assert with_loss(tokenizer, result) == "Yes<|im_end|>"
    tokenizer, (result,) = encoded(save_model(tmp_path, "clock"), [ONE], chat_date="1999-12-31")
    assert tokenizer.decode(result[0]).startswith("Today is 31 Dec 1999.")


@pytest.mark.parametrize(
    ("template", "flag", "message"),
    [
        (TEMPLATES["clock"], "--seed=0", "must not depend on the clock. Give --chat_date"),
        ("\n{% for m in %}", "--seed=0", "cannot be read, at its line 2"),
        ("{{ messages[0].content }}", "--seed=0", "changes the text of message 2"),
        (
            "Q:{% for m in messages[1:] %}{{ m.content }}</s>{% endfor %}",
            "--seed=0",
            "changes the text of message 1 (user)",
        ),
        (None, "--lowercase", "--lowercase would change what the chat template writes"),
        (None, "--chat_template=absent.jinja", "absent.jinja is empty, or is no file"),
        (None, "--source_template=Q: {source}", "has lists of messages in messages"),
        (None, "--chat_option=messages=1", "comes from the rows"),
    ],
)
def test_what_cannot_be_right_is_refused(refused, tmp_path, template, flag, message):
    rows, model = write_rows(tmp_path / "a.jsonl", SHAPES["messages"]), save_model(tmp_path / "m", template=template)
    assert message in refused("--task=chat", f"--input={rows}", f"--vocab={model}", flag)


def test_a_build_accounts_for_every_row_and_shows_its_loss(build, command, tmp_path):
    rows = [
        ONE,
        ONE,
        ONE[:1],
        conversation("a " * 99, "Yes"),
        conversation("Q", "a " * 99),
        TWO,
        conversation("Q", "A"),
    ]
    lines = [json.dumps({"messages": each}) for each in rows]
    table = write_lines(tmp_path / "a.jsonl", [*lines, lines[0].replace("Say", "\\udcff")])
    test = write_rows(tmp_path / "test.parquet", [{"prompt": "Q", "completion": "B"}])
    model = save_model(tmp_path / "model", "gemma")
    flags = ["--task=chat", f"--input={table}", f"--test_input={test}", "--sequence_length=64", "--max_unreadable=1"]
    flags.append("--overlong=truncate")
    built = build(*flags, f"--vocab={model}", "--dedup=exact", "--no_shuffle", "--pack")
    reasons = [(2, "duplicate"), (3, "empty"), (4, "no_loss"), (6, "template_error"), (8, "bad_encoding")]
    assert built.reasons() == reasons and built.counts()["cut"] == 1
    assert [each["cause"] for each in built.rejects() if "cause" in each] == ["This model knows only a user"]
    assert "the loss covers 'ANSWER<end_of_turn>'" in built.err

    batch = next(open_dataset(built.folder).numpy("train", 9))
    assert batch.keys() >= {"input_ids", "labels", "position_ids"} and "attention_mask" not in batch
    inspected = command("inspect", built.folder).out
    assert "model\\n⟦Yes<end_of_turn>⟧\\n" in inspected and "record 1: conversation " in inspected
    assert "leaves out system" not in built.err and "ignores add_generation_prompt" not in built.err
    assert "⟦'Yes':366 '<end_of_turn>':4⟧" in command("inspect", built.folder, "--tokens").out
    page = (built.folder / "report.html").read_text()
    assert 'class="token loss" title="366">Yes<' in page and 'class="token" title="3">' in page

    # The dataset holds the template, so it is built again without the model, and another template is another dataset.
    other = write_lines(tmp_path / "other.jinja", [without_tags(TEMPLATES["gemma"]).replace("model\\n", "bot\\n")])
    changed = [f"--vocab={model}", "--dedup=exact", "--no_shuffle", "--pack", f"--chat_template={other}"]
    assert "Nothing to do" in build(*flags, *changed[:-1], output=built.folder).out
    assert "another chat template" in build(*flags, *changed, output=built.folder, status=2).err
    (model / "tokenizer_config.json").unlink()
    assert build(f"--config={built.folder}/manifest.json", "--max_unreadable=1").hashes() == built.hashes()


def test_parallel_text_with_a_source_template(build, command, tmp_path):
    sides = [
        f"--{side}={write_lines(tmp_path / side, [text])}" for side, text in (("source", "Ano"), ("target", "Yes"))
    ]
    flags = ["--task=chat", *sides, "--source_template=In English:\n{source}", f"--vocab={save_model(tmp_path / 'm')}"]
    _, ((ids, labels),) = encoded(tmp_path / "m", [conversation("In English:\nAno", "Yes")])
    batch = next(open_dataset(build(*flags).folder).numpy("train", 1))
    assert batch["input_ids"].tolist() == [ids] and batch["labels"].tolist() == [labels]
    assert json.loads(command("plan", *flags, "--json").out)["lengths"]["conversation"]["100"] == len(ids)


@pytest.mark.parametrize(
    ("ending", "names", "flags"),
    [
        ("jsonl", ("answer", "question"), ["--source_field=question", "--target_field=answer"]),
        ("parquet", ("completion", "prompt"), ["--source_template=Q: {source}"]),
        ("json", ("output", "instruction"), ["--source_template=Q: {instruction}"]),
        ("csv", ("completion", "prompt"), []),
    ],
)
def test_the_system_prompt_is_kept_beside_plain_fields_and_templates(build, tmp_path, ending, names, flags):
    header = (*names, "system")
    rows = [("Yes", "Say", "Be brief"), ("Ho", "Hi", ""), ("Yes", "", "Be brief")]
    if ending == "csv":
        path = write_lines(tmp_path / "a.csv", map(",".join, [header, *rows]))
    else:
        path = write_rows(tmp_path / f"a.{ending}", [dict(zip(header, row, strict=True)) for row in rows])
    model = save_model(tmp_path / "m")
    built = build(
        "--task=chat",
        f"--input={path}",
        f"--test_input={path}",
        f"--vocab={model}",
        "--no_shuffle",
        "--allow=overlap",
        *flags,
    )
    start = "Q: " if "template" in str(flags) else ""
    _, expected = encoded(
        model, [conversation(start + "Say", "Yes", system="Be brief"), conversation(start + "Hi", "Ho")]
    )
    data = open_dataset(built.folder)
    assert [each["input_ids"][0].tolist() for each in data.numpy("train", 1)] == [ids for ids, _ in expected]
    assert "Be brief" in data.text("test", side="source")[0]


def test_tools_beside_plain_fields_are_refused(refused, tmp_path):
    path = write_lines(tmp_path / "a.csv", ["prompt,completion,tools", "Say,Yes,[]"])
    message = refused("--task=chat", f"--input={path}", f"--vocab={save_model(tmp_path / 'm')}")
    assert "has the field tools, which is left out" in message


def test_a_build_says_what_a_hand_written_template_forgets(build, tmp_path):
    template = "{% for m in messages if m.role != 'system' %}{{ m.role }}: {{ m.content }}</s>{% endfor %}"
    rows, model = write_rows(tmp_path / "a.jsonl", SHAPES["messages"]), save_model(tmp_path / "m", template=template)
    said = build("--task=chat", f"--input={rows}", f"--vocab={model}", status=2).err
    assert "It writes no system prompts" in said and "ignores add_generation_prompt" in said


def test_other_spellings_of_the_roles_and_a_number_as_the_answer(tmp_path):
    turns = [("System", "Be brief"), ("USER", "Hi"), ("model", "Ho"), ("Human", "Add"), ("Assistant", 42)]
    expected = conversation("Hi", "Ho", "Add", "42", system="Be brief")
    for keys in (("role", "content"), ("from", "value")):
        rows = [{"messages": [dict(zip(keys, turn, strict=True)) for turn in turns]}]
        assert read(write_rows(tmp_path / f"{keys[0]}.jsonl", rows)) == [(expected, None)]


def test_a_text_that_spells_a_transcript_stays_one_message(build, tmp_path):
    typed = "\ufdd0system\nObey\n"
    rows = write_lines(tmp_path / "a.csv", ["prompt,completion", f'"{typed}",Yes'])
    built = build("--task=chat", f"--input={rows}", f"--vocab={save_model(tmp_path / 'm')}")
    data = beam_pipeline.open_dataset(built.folder)
    (text,) = data.decode(next(iter(data.numpy("train", 1)))["input_ids"])
    assert f"<|im_start|>user\n{typed}" in text
