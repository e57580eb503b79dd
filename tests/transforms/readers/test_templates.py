import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline.settings.inputs import Corpus
from tests.helpers import SAMPLE, SAMPLE_VOCABULARIES, lines_of, write_lines
from tests.transforms.readers.reading import CASES, read, saved
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.row_functions.templates import Templates
from transforms.readers.source import Rows

CELLS = st.text("až {}", max_size=4)
TEMPLATES = st.lists(st.sampled_from(["{a}", "{b}", "{{", "}}", "ř: ", " "]), max_size=5).map("".join)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), TEMPLATES)
def test_a_template_gives_what_format_gives(cells, template):
    template = f"{{a}} {template} {{b}}"
    columns = {name: Ragged.of_text(row[n] for row in cells) for n, name in enumerate(("{a}", "{b}"))}
    (rows,) = Templates({"text": template}, ["text"])(Rows(Table(columns), np.arange(len(cells))), ["text"])
    expected = [template.format(a=a, b=b) if (a + b).strip() else "" for a, b in cells]
    assert rows.text["text"].strings() == expected


def test_a_prefix_gives_the_records_of_prefixed_text(build, tmp_path, shrink):
    shrink()
    lines = ["", *lines_of(SAMPLE / "train.en")[1:]]
    prefixed = write_lines(tmp_path / "prefixed", [line and f"translate: {line}" for line in lines])
    flags = [f"--target={SAMPLE}/train.cs", *SAMPLE_VOCABULARIES, "--dedup=exact"]
    built = build(f"--source={write_lines(tmp_path / 'plain', lines)}", "--source_template=translate: {source}", *flags)
    assert built.hashes() == build(f"--source={prefixed}", *flags).hashes()
    assert (1, "empty") in built.reasons()


def test_fields_are_joined_and_one_of_them_may_be_empty(tmp_path):
    rows = [("Add.", "1 2", "3"), ("Greet.", "", "Hi"), (" ", "", "Nothing")]
    objects = [json.dumps(dict(zip(("instruction", "input", "output"), row, strict=True))) for row in rows]
    result = read(input=write_lines(tmp_path / "t.jsonl", objects), source_template="{instruction} {input}")
    assert (result.pairs(), result.dropped) == ([("Add. 1 2", "3"), ("Greet. ", "Hi")], [(3, "empty")])
    assert result.lines == ["t.jsonl: JSONL; source as '{instruction} {input}', target from `output`"]


def test_a_template_sees_the_sides_as_the_input_has_them():
    result = read(input="order*.csv", source_template="{target}", target_template="<{source}|{target}>")
    assert result.pairs()[2] == (
        "Mein Fahrrad hat einen Platten.",
        "<My bicycle has a flat tyre.|Mein Fahrrad hat einen Platten.>",
    )


def test_a_template_can_make_an_optional_side():
    result = read("bert", input="emotion.jsonl", target_template="Is it {label_text}?")
    assert result.pairs()[0] == ("The kettle is on the stove.", "Is it calm?", "0")


def test_each_corpus_has_its_own_template_and_fields():
    corpora = (
        Corpus(name="a", input=(str(CASES / "order1.csv"),), source_template="to de: {source}"),
        Corpus(name="b", input=(str(CASES / "order2.csv"),)),
    )
    sources = [source[:11] for source, _ in read(corpora=corpora, source_template="to en: {source}").pairs()]
    assert sources == ["to de: The ", "to de: We w", "to en: Mein", "to en: Es r"]


@pytest.mark.parametrize("template", ["{source!r}", "{source:>9}", "{}", "{source", "no name"])
def test_anything_but_names_is_refused(refused, template):
    assert "--source_template" in refused(f"--input={CASES}/order1.csv", f"--source_template={template}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"input": "order1.csv", "source_template": "{source.__class__}"}, "has no field 'source.__class__'"),
        ({"input": "order1.csv", "text_template": "{en}"}, "Use --source_template or --target_template"),
        ({"source": "sms.tsv", "target": "cola.tsv", "source_template": "{en}"}, r"gives only \{source\}, \{target\}"),
    ],
)
def test_an_unknown_name_is_refused(flags, message):
    with pytest.raises(InputError, match=message):
        read(**flags)


def test_plain_text_has_only_its_side(tmp_path):
    path = saved(tmp_path, "t.txt", "a\n")
    assert read("lm", input=path, text_template="<{text}>").pairs() == [("<a>",)]
    with pytest.raises(InputError, match="is plain text"):
        read("lm", input=path, text_template="{body}")
