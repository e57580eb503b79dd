import itertools
import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest

import beam_pipeline
from beam_pipeline import InputError, open_dataset
from tests.beam_pipeline.history.marked import (
    KINDS,
    assert_ledger_adds_up,
    deliver,
    files_with,
    mark_of,
    marks_in,
    record_texts,
    rejected,
)
from tests.beam_pipeline.history.test_origins import assert_origins_are_those_of_the_text, has_pieces
from tests.helpers import PROJECT, SAMPLE, THOROUGH, dataset_of, lines_of, tree_of, write_lines
from tests.interrupting import full_disk_at
from transforms.writers import copying


def remove(folder, **which):
    return beam_pipeline.remove(folder, direct_num_workers=1, **which)


def counts_of(folder):
    return open_dataset(folder).manifest["splits"]["train"]


def rows_in(folder, split="train"):
    return Counter(mark for text in record_texts(folder, split) for mark in set(marks_in(text)))


@pytest.mark.parametrize("kind", KINDS)
def test_rows_go_and_all_others_stay_in_every_kind_of_record(build, command, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(copying, "_MOST_RECORDS", 7)  # A shard is rewritten in several chunks.
    for name in "abc":
        flags = deliver(tmp_path / "in", name, kind=kind)
    folder, suffix = build(*flags, "--num_shards=2").folder, "txt" if "--pretraining" in flags else "jsonl"
    before, data = counts_of(folder), open_dataset(folder)
    had = {mark_of(each) for n in range(before["records"]) for each in data.origins("train", n)}
    shutil.move(tmp_path / "in", tmp_path / "away")

    listed = write_lines(tmp_path / "rows.txt", [f"a.{suffix}:3", f"{tmp_path}/in/c.{suffix}:20"])
    assert remove(folder, rows=listed).removed == {"train": 2}
    command("compact", folder, "--num_shards=3", "--direct_num_workers=1")
    result = remove(folder, file=f"b.{suffix}")
    assert remove(folder, file=f"b.{suffix}").status == "up_to_date"

    beam_pipeline.verify(folder)
    assert_ledger_adds_up(folder)
    assert_origins_are_those_of_the_text(folder, has_pieces=has_pieces(kind))
    after, data = counts_of(folder), open_dataset(folder)
    has = {mark_of(each) for n in range(after["records"]) for each in data.origins("train", n)}
    wanted = {mark for mark in had if mark[0] != "b"} - {("a", 3), ("c", 20)}
    assert after["read"] == before["read"] and has <= wanted
    assert not any("b:" in text for text in record_texts(folder))
    for name, line in wanted - has:  # Each is accounted for.
        (row,) = beam_pipeline.trace(folder, file=f"{name}.{suffix}", line=line).rows
        assert row.fate == "left_over" if "--concatenate" in flags else row.reject["reason"] == "shared_record"
    if "--pretraining" in flags:
        assert result.shared_record
        return

    # The counts are those of a build that never had the rows.
    for name, line in (("a", 3), ("c", 20)):
        lines = lines_of(tmp_path / f"away/{name}.jsonl")
        write_lines(tmp_path / f"in/{name}.jsonl", lines[: line - 1] + lines[line:])
    without = build(*flags).counts()
    same = ["examples", "tokens", "unknown", "cut", *["filled"] * ("--concatenate" not in flags)]
    assert {name: after[name] for name in same} == {name: without[name] for name in same}
    assert after["dropped"] == {"removed": 42} and (has == wanted or "--concatenate" in flags)


@pytest.mark.parametrize("layout", ["keras", "seqio", "huggingface"])
def test_running_text_closes_its_gaps_as_if_the_rows_had_never_been_there(build, tmp_path, monkeypatch, layout):
    monkeypatch.setattr(copying, "_MOST_RECORDS", 5)
    flags = [*deliver(tmp_path / "in", "a", 80, kind="running text"), f"--layout={layout}", "--no_shuffle"]
    built, gone = build(*flags), [9, 10, 11, 40, 77]
    remove(built.folder, rows=write_lines(tmp_path / "rows.txt", [f"a.jsonl:{line}" for line in gone]))
    lines = lines_of(tmp_path / "in/a.jsonl")
    write_lines(tmp_path / "in/a.jsonl", [each for n, each in enumerate(lines, 1) if n not in gone])
    expected, found = build(*flags).records(), built.records()
    row_ids, old_ids = found.pop("row_ids"), np.array([n for n in range(80) if n + 1 not in gone] + [-1])
    assert len(row_ids) >= len(expected["row_ids"]) - 1  # What was left over before does not come back.
    np.testing.assert_array_equal(row_ids, old_ids[expected["row_ids"]][: len(row_ids)])
    for name, values in found.items():
        np.testing.assert_array_equal(values, expected[name][: len(values)], err_msg=name)


def test_pieces_that_were_shuffled_apart_are_never_joined_without_an_end_token(build, command, tmp_path):
    folder = build(*deliver(tmp_path / "in", "a", 200, kind="running huggingface")).folder
    command("compact", folder, "--num_shards=2")
    remove(folder, rows=write_lines(tmp_path / "rows.txt", [f"a.jsonl:{line}" for line in range(1, 200, 3)]))
    pieces = [piece for text in record_texts(folder) for piece in text.split("|")]
    assert all(len(set(marks_in(piece))) <= 1 and not re.search(r"\)\(|\([^)]*\(|\)[^(]*\)", piece) for piece in pieces)


@pytest.fixture
def letters(tmp_path):
    """Two nights, in which one address stands in kept, repeated, dropped and held-out rows."""
    address = "Jan.Novák@example.com"
    first = [f"Letter number {n} is here\tDopis číslo {n} je tady" for n in range(60)]
    second = [f"Note {n} for {address} today\tVzkaz {n} pro vás" for n in range(20)]
    second += [
        second[0],
        f"{address}\t{address}",
        f"{address} has no target",
        *(f"Plain {n}\tProstý {n}" for n in range(9)),
    ]
    write_lines(tmp_path / "in/1.tsv", first)
    write_lines(tmp_path / "later/2.tsv", second)
    flags = [f"--input={tmp_path}/in/*.tsv", "--tokenizer=byte", "--sequence_length=96", "--dedup=exact"]
    return address, [*flags, "--drop_untranslated", "--valid_fraction=0.3"]


@pytest.mark.parametrize("more", [[], ["--row_ids"]])
def test_a_text_is_nowhere_in_the_folder_and_never_comes_back(build, command, tmp_path, letters, more):
    address, flags = letters
    flags = [*flags, *more]
    folder = build(*flags, "--append").folder
    shutil.copy(tmp_path / "later/2.tsv", tmp_path / "in")
    build(*flags, "--append", output=folder)
    command("compact", folder)
    assert {path.partition("/")[0] for path in files_with(folder, "@example.com")} >= {
        ".replaced",
        "train",
        "valid",
        "text",
        "rejects",
        "statistics.json",
    }

    result = remove(folder, text=" jan.nova\u0301k@EXAMPLE.com")
    assert (sum(result.removed.values()), result.rejects, result.duplicates, result.brought_back) == (20, 3, 1, 0)
    assert result.gone_versions == [2, 3] and not files_with(folder, "@example.com")
    assert_ledger_adds_up(folder)
    beam_pipeline.verify(folder)
    data = open_dataset(folder)
    inputs, targets = next(data.numpy("valid", 99))
    references = data.text("valid")
    assert data.decode(targets) == ([references[n] for n in inputs["row_ids"]] if more else references)
    assert "Nothing to do" in build(*flags, "--append", output=folder).out

    # Not by an append, a rollback, an overwrite or a rebuild elsewhere.
    write_lines(tmp_path / "in/3.tsv", [f"Again {address.upper()}\tZnovu", "Another\tJiný"])
    assert build(*flags, "--append", output=folder).manifest["runs"][-1]["splits"]["train"]["dropped"] == {"removed": 1}
    beam_pipeline.rollback(folder, to=1)
    steps = (["--append"], ["--overwrite", "--seed=1"])
    for built in (*(build(*flags, *step, output=folder) for step in steps), build(f"--config={folder}/manifest.json")):
        assert not files_with(built.folder, "@example.com") and not files_with(built.folder, "@EXAMPLE.COM")
        assert rejected(built.folder) == {("train", "removed"): 24}


def test_a_bad_delivery_gives_way_to_its_duplicates_and_to_its_correction(build, command, tmp_path):
    flags = [*deliver(tmp_path / "in", "a"), "--append", "--dedup=near"]
    folder = build(*flags).folder
    deliver(tmp_path / "in", "b")
    build(*flags, output=folder)
    bad = lines_of(tmp_path / "in/b.jsonl")
    for name, copies in (("c", [*bad[:5], bad[0], bad[5].replace(")", ")!")]), ("d", bad[10:13])):
        deliver(tmp_path / "in", name)
        write_lines(tmp_path / f"in/{name}.jsonl", [*lines_of(tmp_path / f"in/{name}.jsonl"), *copies])
        build(*flags, output=folder)
    (tmp_path / "in/d.jsonl").unlink()
    untouched = {
        path: data for path, data in tree_of(folder).items() if path.startswith("train/") and "00001" not in path
    }
    rows = rows_in(folder)

    result = remove(folder, file=tmp_path / "in/b.jsonl")
    assert (result.shards, result.gone_versions) == (1, [2, 3, 4])
    assert untouched.items() <= tree_of(folder).items()
    of_b = {mark for mark in rows_in(folder) if mark[0] == "b"}
    assert of_b == {mark for mark in rows if mark[0] == "b" and mark[1] <= 6} and result.brought_back == len(of_b)
    assert beam_pipeline.trace(folder, file="c.jsonl", line=41).rows[0].fate == "written"
    assert beam_pipeline.trace(folder, file="c.jsonl", line=46).rows[0].reject["kept_line"] == 41
    assert beam_pipeline.trace(folder, file="d.jsonl", line=41).rows[0].reject["reason"] == "duplicate"
    assert "as removed" in command("trace", folder, "--file=b.jsonl", "--line=2").out
    assert_ledger_adds_up(folder)
    assert counts_of(folder)["read"] == 170
    assert "Nothing to do" in build(*flags, output=folder).out

    write_lines(tmp_path / "in/b.jsonl", bad[1:])
    build(*flags, output=folder)
    assert rows_in(folder) == rows
    beam_pipeline.verify(folder)


def test_duplicates_wait_for_the_next_append_if_they_need_the_users_function(build, tmp_path):
    rule = write_lines(tmp_path / "rule.py", ["def keep(source, target):", "    return True"])
    flags = [*deliver(tmp_path / "in", "a"), "--append", "--dedup=exact", f"--filter={rule}:keep"]
    deliver(tmp_path / "in", "b")
    write_lines(tmp_path / "in/b.jsonl", [*lines_of(tmp_path / "in/b.jsonl"), *lines_of(tmp_path / "in/a.jsonl")[:3]])
    folder = build(*flags).folder
    result = remove(folder, file="a.jsonl")
    assert (result.duplicates, result.brought_back) == (3, 0) and "wait to come back" in result.warnings[0]
    assert beam_pipeline.trace(folder, file="b.jsonl", line=41).rows[0].fate == "waiting"
    assert build(*flags, output=folder).counts()["examples"] == 43
    assert_ledger_adds_up(folder)
    assert "Nothing to do" in build(*flags, output=folder).out


def test_a_rebuild_leaves_removed_files_and_lines_out_under_any_name(build, tmp_path):
    for name in "abc":
        flags = deliver(tmp_path / "in", name)
    folder = build(*flags).folder
    remove(folder, file="a.jsonl")
    remove(folder, rows=write_lines(tmp_path / "rows.txt", ["b.jsonl:2"]))
    rows = rows_in(folder)
    assert "Nothing to do" in build(*flags, output=folder).out
    assert rows_in(build(f"--config={folder}/manifest.json").folder) == rows

    (tmp_path / "in/a.jsonl").rename(tmp_path / "in/z.jsonl")
    with open(tmp_path / "in/z.jsonl", "a") as log:
        log.write(json.dumps({"source": "(z:41)", "target": "(z:41)"}) + "\n")
    assert rows_in(build(*flags, "--overwrite", "--seed=1", output=folder).folder) == rows + Counter([("z", 41)])

    write_lines(tmp_path / "in/b.jsonl", lines_of(tmp_path / "in/b.jsonl")[::-1])
    assert "its lines 2 were removed" in build(*flags, "--overwrite", output=folder, status=2).err
    assert ("b", 2) in rows_in(build(*flags, "--overwrite", "--allow=removed_rows", output=folder).folder)


def test_a_delivery_that_was_rolled_back_can_still_be_removed_for_good(build, tmp_path):
    flags = [*deliver(tmp_path / "in", "a"), "--append"]
    folder = build(*flags).folder
    deliver(tmp_path / "in", "b")
    build(*flags, output=folder)
    beam_pipeline.rollback(folder)
    assert files_with(folder, "(b:7)")
    assert remove(folder, file="b.jsonl").gone_versions == [2] and not files_with(folder, "(b:7)")
    assert open_dataset(folder, version=1).version == 1
    assert build(*flags, output=folder).counts()["dropped"] == {"removed": 40} and not files_with(folder, "(b:7)")


@pytest.mark.parametrize(
    "records",
    [
        {"sequence_length": 128},
        {"sequence_length": 128, "pack": True},
        {"task": "lm", "text_field": "source", "output_format": "megatron"},
    ],
)
def test_each_corpus_keeps_its_account(tmp_path, records):
    for name in "abc":
        deliver(tmp_path / name, name)
    corpora = [
        {"name": "one", "input": [f"{tmp_path}/a/*", f"{tmp_path}/b/*"], "weight": 2},
        {"name": "two", "input": f"{tmp_path}/c/*"},
    ]
    keywords = {
        "corpora": corpora,
        "tokenizer": "byte",
        **records,
        "valid_fraction": 0.2,
        "no_serving_graph": True,
    }
    folder = beam_pipeline.build(**keywords, output=tmp_path / "all").output
    remove(folder, file="a.jsonl")
    corpora[0]["input"].pop(0)
    without, data = beam_pipeline.build(**keywords, output=tmp_path / "without").dataset, open_dataset(folder)
    for split in ("train", "valid"):
        found, expected = (each.manifest["splits"][split]["corpora"] for each in (data, without))
        for each in (*found.values(), *expected.values()) if "pack" in records else ():
            each.pop("records", None)
        assert found["one"].pop("dropped") > 0 == expected["one"].pop("dropped")
        assert found == expected
    assert [data.text("valid", corpus=name) for name in ("one", "two")] == [
        without.text("valid", corpus=name) for name in ("one", "two")
    ]


def test_what_is_unclear_is_refused_and_changes_nothing(build, command, tmp_path):
    flags = deliver(tmp_path / "in/mon", "a")
    deliver(tmp_path / "in/tue", "b")
    (tmp_path / "in/tue/b.jsonl").rename(tmp_path / "in/tue/a.jsonl")
    folder = build(f"--input={tmp_path}/in/*/*.jsonl", *flags[1:]).folder
    before, bad_list = tree_of(folder), write_lines(tmp_path / "rows.txt", ["tue/a.jsonl:1", "tue/a.jsonl"])
    for arguments, said in [
        ([], "Say what to remove"),
        (["--file=a.jsonl"], "may mean several inputs"),
        (["--file=x*"], "is no input"),
        (["--text=a"], "so short"),
        ([f"--rows={bad_list}"], "rows.txt, line 2: 'tue/a.jsonl' is no row"),
        (["--rows=missing.txt"], "does not exist"),
        (["--text=absent words", "--seed=1"], "--seed"),
    ]:
        assert said in command("remove", folder, *arguments, status=2).err
    absent = command("remove", folder, f"--rows={write_lines(bad_list, ['tue/a.jsonl:4000  train, record 7'])}")
    assert "Nothing to remove" in absent.out and "No row of the dataset starts on 1 of" in absent.err
    assert tree_of(folder) == before
    with pytest.raises(InputError, match="no dataset"):
        remove(tmp_path / "nothing", text="some words")
    assert not (tmp_path / "nothing").exists()


@pytest.mark.parametrize(
    ("arguments", "abrupt"),
    [(["remove", "--file=b.jsonl"], True), (["rollback", "--to=2"], False), (["rollback"], True)]
    + [(["remove", "--text=(b:3)"], False), (["remove", "--file=b.jsonl"], False)] * THOROUGH,
)
def test_a_fault_at_any_step_leaves_a_whole_dataset_and_the_same_command_finishes(
    build, command, tmp_path, arguments, abrupt
):
    flags = [*deliver(tmp_path / "in", "a", 12), "--append", "--dedup=exact"]
    start = build(*flags).folder
    deliver(tmp_path / "in", "b", 12)
    write_lines(
        tmp_path / "in/c.jsonl", [lines_of(tmp_path / "in/b.jsonl")[0], '{"source": "(c:2)", "target": "(c:2)"}']
    )
    build(*flags, output=start)
    command("compact", start)
    name, *arguments = [*arguments, *["--direct_num_workers=1"] * (arguments[0] == "remove")]
    undisturbed = shutil.copytree(start, tmp_path / "undisturbed")
    command(name, undisturbed, *arguments)
    for step in itertools.count(0, 1 if THOROUGH or name == "rollback" else 4):
        folder = shutil.copytree(start, tmp_path / f"step{step}")
        with full_disk_at(step, abrupt=abrupt) as calls:
            ended = command(name, folder, *arguments, status=None)
        assert len(list(open_dataset(folder).numpy("train", 1))) == counts_of(folder)["records"]
        command(name, folder, *(arguments if arguments or ended.status else ["--to=2"]))
        assert dataset_of(folder) == dataset_of(undisturbed) and tree_of(folder).keys() == tree_of(undisturbed).keys()
        if next(calls) <= step:
            break
    assert step > 15


def test_a_text_that_no_row_holds_yet_is_kept_out_and_costs_no_version(build, tmp_path):
    flags = [*deliver(tmp_path / "in", "a"), "--append"]
    folder = build(*flags).folder
    assert remove(folder, text="(b:7)").gone_versions == [] and remove(folder, text="(b:7)").status == "up_to_date"
    deliver(tmp_path / "in", "b")
    assert build(*flags, output=folder).reasons() == [(7, "removed")] and open_dataset(folder, version=1).version == 1


@pytest.mark.parametrize("name", ["Zoë Müller 🙂", 'Dwayne "Rock" Jones', "Elm Street\nSpringfield"])
def test_a_text_is_removed_from_the_arguments_of_a_call(build, tmp_path, name):
    def row(person):
        call = {"type": "function", "function": {"name": "mail", "arguments": json.dumps({"to": person})}}
        return json.dumps(
            {"messages": [{"role": "user", "content": "Write."}, {"role": "assistant", "tool_calls": [call]}]}
        )

    template = write_lines(
        tmp_path / "chat.jinja",
        [
            "{% for m in messages %}{{ m.role }}: {{ m.content or '' }}"
            "{{ m.tool_calls | tojson if m.tool_calls }}{{ eos_token }}{% endfor %}"
            "{% if add_generation_prompt %}assistant: {% endif %}"
        ],
    )
    path = write_lines(tmp_path / "calls.jsonl", map(row, ["Ann", name, "Bob"]))
    flags = [
        "--task=chat",
        f"--input={path}",
        f"--vocab={PROJECT}/tests/released/model/tokenizer.json",
        f"--chat_template={template}",
    ]
    built = build(*flags)
    assert remove(built.folder, text=" ".join(name.split())).removed == {"train": 1}
    assert build(*flags, "--overwrite", "--seed=1", output=built.folder).reasons() == [(2, "removed")]


def test_a_name_of_unknown_tokens_leaves_the_report_and_gets_a_warning(build, tmp_path):
    path = write_lines(tmp_path / "in.txt", [*lines_of(SAMPLE / "train.en"), "Иван Петров is here."])
    folder = build("--task=lm", f"--input={path}", f"--vocab={SAMPLE}/vocab.en", "--lowercase").folder
    assert files_with(folder, "петров")
    assert "mostly unknown tokens" in remove(folder, text="Иван Петров").warnings[0]
    assert not files_with(folder, "петров")


def test_the_held_out_rows_of_a_removed_file_keep_no_row_out_and_the_others_still_do(build, tmp_path):
    english, czech = (lines_of(SAMPLE / f"train.{side}") for side in ("en", "cs"))
    flags = [
        f"--input={tmp_path}/in/*",
        "--tokenizer=byte",
        "--sequence_length=256",
        "--valid_fraction=0.3",
        "--append",
    ]

    def deliver_pairs(name, sources, targets):
        write_lines(
            tmp_path / f"in/{name}.jsonl",
            (json.dumps({"source": a, "target": b}) for a, b in zip(sources, targets, strict=True)),
        )

    deliver_pairs("a", english[:50], czech[:50])
    deliver_pairs("b", english[50:100], czech[51:101])
    built = build(*flags, "--allow=misaligned")
    remove(built.folder, file="b.jsonl")
    held_out = open_dataset(built.folder).text("valid", "source")
    deliver_pairs("b", english[50:100], czech[50:100])
    deliver_pairs("c", held_out, [f"Jiný překlad {n}" for n in range(len(held_out))])
    build(*flags, "--allow=misaligned", output=built.folder)
    assert not {*held_out} & {*open_dataset(built.folder).decode(built.records()["encoder_inputs"], "source")}
    expected = [each["line"] for each in build(*flags, "--allow=misaligned").rejects() if each["file"] == "b.jsonl"]
    assert [
        each["line"] for each in built.rejects() if (each["file"], each["reason"]) == ("b.jsonl", "contaminated")
    ] == expected


@pytest.mark.parametrize("mix_on_read", [False, True])
def test_duplicates_are_never_repeated_to_meet_the_shares(tmp_path, mix_on_read):
    for corpus, name in ("xa", "xb", "yc"):
        deliver(tmp_path / corpus, name)
    write_lines(tmp_path / "x/b.jsonl", [*lines_of(tmp_path / "x/b.jsonl"), *lines_of(tmp_path / "x/a.jsonl")[:3]])
    corpora = [{"name": name, "input": f"{tmp_path}/{name}/*", "share": 1} for name in "xy"]
    keywords = {"tokenizer": "byte", "sequence_length": 128, "dedup": "exact", "no_serving_graph": True}
    keywords |= {"mix_on_read": True} if mix_on_read else {"token_budget": 20_000}
    folder = beam_pipeline.build(corpora=corpora, **keywords, output=tmp_path / "out").output
    result = remove(folder, file="a.jsonl")
    assert (result.duplicates, result.brought_back) == (3, 3 * mix_on_read)
    assert sum(count for mark, count in rows_in(tmp_path / "out").items() if mark[0] == "a") == 3 * mix_on_read
