"""XLIFF, TMX and PO as translators' tools write them."""

import json
import random

import pytest

from tests.transforms.readers.reading import CASES, read, saved
from tests.transforms.readers.test_table_input import tmx
from transforms.core.errors import InputError
from transforms.readers.formats import xml_text

VALVE = ("Open the valve.", "Öffnen Sie das Ventil.")
LINES = ("First line second line", "Erste Zeile zweite Zeile")
GATES = [(f"Gate {n} is open.", f"Tor {n} ist offen.") for n in range(20) if n != 7]
RIGHT = {
    "states.xlf": (
        [("Save the file", "Datei speichern")],
        [(4, "fuzzy"), (5, "fuzzy"), (6, "fuzzy"), (7, "untranslatable")],
    ),
    "v2.xlf": ([("a b", "c d")], [(2, "fuzzy"), (3, "untranslatable")]),
    "partial.sdlxliff": ([VALVE, ("The pump is off.", "Die Pumpe ist aus."), VALVE], [(3, "empty"), (3, "empty")]),
    "inline.xlf": ([LINES, ("Name Address", "Name Adresse"), ("The red car", "Das rote Auto")], []),
    "inline.tmx": ([LINES], []),
    "sjis.tmx": ([("Good morning", "おはよう")], []),
    "control.tmx": (GATES, [(10, "malformed")]),
    "arabic.po": ([("One file", "ONE ملف واحد"), ("%d files", "MANY %d ملفا")], []),
    "escapes.po": ([("café open", "café ouvert"), ("%d boat", "%d bateau")], [(10, "untranslatable"), (13, "empty")]),
    "msgmerge.po": ([("Open", "Auf")], []),
    "next_line.po": ([("%d boat", "%d bateau"), ("%d boats", "%d bateaux")], []),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_file_gives_its_finished_pairs_and_lists_the_rest(build, name):
    built = build(f"--input={CASES / name}", "--output_format=text", "--no_shuffle", "--allow=mostly_dropped")
    assert (text_pairs(built), built.reasons()) == RIGHT[name]


def text_pairs(built):
    sides = [sorted(built.folder.glob(f"train/*{side}*")) for side in ("source", "target")]
    return list(zip(*("".join(path.read_text() for path in paths).splitlines() for paths in sides), strict=True))


def xliff(folder, body, *, header="", name="t.xlf", target='target-language="de"'):
    file = f'<file source-language="en" {target}><header>{header}</header><body>{body}</body></file>'
    return saved(folder, name, f"<xliff>{file}</xliff>")


def unit(source="a", target="b", *, own="", state="", more=""):
    return f"<trans-unit {own}><source>{source}</source><target {state}>{target}</target>{more}</trans-unit>\n"


def test_translate_is_inherited_and_a_state_overrules_the_origin(tmp_path):
    units = [
        f'<group translate="no">{unit()}' + unit("c", own='translate="yes"') + "</group>",
        unit("d", own='approved="no"', state='state="translated" state-qualifier="fuzzy-match"'),
        unit(state='state-qualifier="mt-suggestion"'),
        unit("e", more='<alt-trans><target state="new">x</target></alt-trans>'),
    ]
    result = read(input=xliff(tmp_path, "".join(units)))
    assert ([source for source, _ in result.pairs()], result.dropped) == (
        list("cde"),
        [(1, "untranslatable"), (4, "fuzzy")],
    )


def test_trados_segments_pair_by_id_and_only_confirmed_ones_count(tmp_path):
    def marks(**texts):
        return " ".join(f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in texts.items())

    levels = '<sdl:seg id="a" conf="Translated"/><sdl:seg id="b" conf="Draft"/><sdl:seg id="c" conf="ApprovedSignOff"/>'
    source = marks(a='One<x id="7"/>two', b="Three", c='Fo<x id="8"/>ur')
    more = f"<seg-source>{source}</seg-source><sdl:seg-defs>{levels}</sdl:seg-defs>"
    header = '<tag-defs><tag id="7"><ph>&lt;br /&gt;</ph></tag><tag id="8"><ph>&lt;wbr&gt;</ph></tag></tag-defs>'
    result = read(input=xliff(tmp_path, unit("x", marks(c="Vier", b="Drei", a="Eins"), more=more), header=header))
    assert (result.pairs(), result.dropped) == ([("One two", "Eins"), ("Four", "Vier")], [(1, "fuzzy")])


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ('<ph type="lb"/>a <ph>&lt;BR></ph>b<ph>\\tab </ph><ph type="lb"/>c<ph type="pb"/>', "a b c"),
        ("a<bpt>&lt;b></bpt>b<ept>&lt;/b></ept><ph>&lt;brand/></ph>c", "abc"),
        ("R&D &amp; Q & A&nbsp;<![CDATA[&amp; & <b>]]>&#x10d;", "R&D & Q & A\xa0&amp; & <b>č"),
    ],
)
def test_codes_and_ampersands_give_the_text_that_a_reader_sees(tmp_path, given, text):
    sides = f'<tuv xml:lang="en"><seg>{given}</seg></tuv><tuv xml:lang="de"><seg>y</seg></tuv>'
    path = saved(tmp_path, "t.tmx", f"<tmx><body><tu>{sides}</tu></body></tmx>")
    assert read(input=path).pairs() == [(text, "y")]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"&#x1F;", "malformed"),
        (b"&#xD83D;", "malformed"),
        (b"\xef\xbf\xbf", "malformed"),
        (b"&what;", "malformed"),
        (b"\xe9 ", "bad_encoding"),
    ],
)
def test_a_bad_character_costs_only_its_row(tmp_path, bad, reason):
    path = xliff(tmp_path, unit(more="<note>@</note>") + unit("c@") + unit("d"))
    path.write_bytes(path.read_bytes().replace(b"@", bad))
    result = read(input=path)
    assert (result.pairs(), result.dropped) == ([("a", "b"), ("d", "b")], [(2, reason)])


def test_the_marks_do_not_depend_on_where_chunks_end():
    rng = random.Random(5)
    for _ in range(200):
        data = "".join(rng.choices(["&amp;", "&#1;", "&#x10D;", "& ", "&", "č", "\x02", "word" * 9], k=40)).encode()
        cuts = sorted(rng.sample(range(len(data)), 9))
        chunks = [data[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
        assert "".join(xml_text.with_marks(chunks)) == "".join(xml_text.with_marks([data]))


@pytest.mark.parametrize(
    ("declared", "used", "text"),
    [("Shift_JIS", "cp932", "①表"), ("GB2312", "gbk", "软體"), ("EUC-KR", "euc_kr", "문"), ("UTF-16", "utf-8", "č")],
)
def test_the_declared_encoding_is_read(tmp_path, declared, used, text):
    document = f"<?xml version='1.0' encoding='{declared}'?>" + xliff(tmp_path, unit("a", text)).read_text()
    assert read(input=saved(tmp_path, "t.xlf", document.encode(used))).pairs() == [("a", text)]


def test_two_scripts_in_a_file_are_two_languages(refused):
    for flags in ([], ["--target_field=zh"]):
        assert "2 (zh-cn), 3 (zh-tw)" in refused(f"--input={CASES / 'scripts.tmx'}", *flags)
    result = read(input="scripts.tmx", target_field="zh-CN")
    assert (result.pairs(), result.dropped) == ([("Software", "软件"), ("Mouse", "鼠标")], [(4, "empty")])
    assert [text for _, text in read(input="scripts.tmx", target_field="zh_Hant").pairs()] == ["軟體", "網路", "滑鼠"]


def test_a_late_form_joins_a_side_only_if_it_is_the_same(tmp_path):
    units = [[("en", "a"), ("pt", "b")]] * 1100 + [[("en-US", "c"), ("pt-PT", "d")], [("en", "e"), ("pt-BR", "f")]]
    result = read(input=saved(tmp_path, "t.tmx", tmx(units)))
    assert (result.pairs()[1099:], len(result.dropped)) == ([("a", "b"), ("c", "d")], 1)


def test_a_region_that_the_file_lacks_is_not_replaced_by_another(tmp_path):
    with pytest.raises(InputError, match="has no field 'zh-tw'"):
        read(input=saved(tmp_path, "t.tmx", tmx([[("en", "a"), ("zh-CN", "b")]])), target_field="zh-TW")


def catalog(folder, kind, number, code):
    if kind == "xlf":
        return xliff(folder, unit(), name=f"{number}.xlf", target=f'target-language="{code}"')
    if kind == "named.xlf":
        return xliff(folder, unit(), name=f"{number}.{code}.xlf", target="")
    if kind == "tmx":
        return saved(folder, f"{number}.tmx", tmx([[("en", "a"), (code, "b")]]))
    if kind == "po":
        return saved(folder, f"{number}.po", f'msgid ""\nmsgstr "Language: {code}\\n"\nmsgid "a"\nmsgstr "b"')
    (folder := folder / str(number) / code / "LC_MESSAGES").mkdir(parents=True)
    return saved(folder, "app.po", 'msgid "a"\nmsgstr "b"')


@pytest.mark.parametrize("kind", ["po", "folder", "xlf", "named.xlf", "tmx"])
@pytest.mark.parametrize(
    ("codes", "are_one"),
    [
        ("de fr", False),
        ("pt pt_BR", False),
        ("zh_CN zh_TW", False),
        ("sr sr@latin", False),
        ("es_419 es_ES", False),
        ("de de_DE", True),
        ("zh_TW zh_Hant", True),
    ],
)
def test_catalogs_under_one_glob_must_have_one_language(tmp_path, kind, codes, are_one):
    for number, code in enumerate(codes.split()):
        catalog(tmp_path, kind, number, code)
    if (kind, codes) == ("tmx", "de fr"):
        with pytest.raises(InputError, match="has no field 'de'"):
            read(input=tmp_path / "*.tmx")
        return
    errors = {each.code for each in read(input=tmp_path / "**" / "*.*").findings if each.level == "error"}
    assert not errors if are_one else "mixed_languages" in errors


def test_an_append_in_another_language_is_refused(build, tmp_path):
    first, later = (catalog(tmp_path, "po", number, code) for number, code in enumerate(["pt", "pt_BR"]))
    built = build(f"--input={first}", "--tokenizer=byte")
    error = build(f"--input={later}", "--tokenizer=byte", "--append", output=built.folder, status=2).err
    assert "its target is in pt-br, but that of the first file is in pt" in error


def test_a_dataset_that_recorded_no_region_takes_an_append(tmp_path):
    path = catalog(tmp_path, "tmx", 0, "pt-BR")
    (entry,) = json.loads(json.dumps(read(input=path).entries))
    del entry["locales"]
    result = read(input=path, earlier=[entry | {"languages": {"source": "en", "target": "pt"}}])
    assert (result.pairs(), result.findings) == ([("a", "b")], [])


def test_po_drops_only_the_message_that_cannot_be_read(tmp_path):
    forms = "".join(f'msgstr[{number}] "x"\n' for number in range(3))
    text = 'msgid "a"\nmsgstr "it\\\'s"\n#, fuzzy\n#~ msgid "b"\n#~ msgstr "c"\nmsgid "d"\nmsgstr "e"\n'
    result = read(input=saved(tmp_path, "t.po", f'{text}msgid "f"\nmsgid_plural "g"\n{forms}'))
    assert (result.pairs(), result.dropped) == ([("d", "e")], [(1, "malformed"), (8, "malformed"), (8, "malformed")])


@pytest.mark.parametrize("rest", ['msgid "b"\nmsgstr "c"', 'msgstr[0] "c"', 'msgstr "b" c', 'msgid_plural "b"'])
def test_po_out_of_order_is_refused_with_its_line(tmp_path, rest):
    with pytest.raises(InputError, match="line 2: this is not valid PO"):
        read(input=saved(tmp_path, "t.po", f'msgid "a"\n{rest}'))


def test_a_comment_in_po_ends_with_its_line_whatever_ends_that(tmp_path):
    path = saved(tmp_path, "t.po", (CASES / "de.po").read_bytes().replace(b"\n", b"\r"))
    assert read(input=path).pairs() == read(input="de.po").pairs()


def test_a_placeholder_leaves_no_gap_and_markup_no_trace(tmp_path):
    codes = (
        '<x id="INTERPOLATION_1" equiv-text="{{ a.b }}"/> <x id="1" equiv-text="%s"/><x id="B" equiv-text="&lt;b>"/>'
    )
    unit = f'<trans-unit id="a"><source>Add {codes}.</source><target>Přidej {codes}.</target></trans-unit>'
    text = f'<xliff><file source-language="en" target-language="cs"><body>{unit}</body></file></xliff>'
    assert read(input=saved(tmp_path, "a.xlf", text)).pairs() == [
        ("Add {INTERPOLATION_1} %s.", "Přidej {INTERPOLATION_1} %s.")
    ]


def test_a_catalog_that_is_mostly_untranslated_gives_its_pairs_and_copies_get_a_note(build, tmp_path):
    messages = [("Yes", "Ano"), ("No", "Ne"), ("Email", "Email"), *((f"Step {n}", "") for n in range(20))]
    path = saved(tmp_path, "a.po", "".join(f'msgid "{en}"\nmsgstr "{cs}"\n\n' for en, cs in messages))
    built = build(f"--input={path}", "--output_format=text")
    assert built.counts()["examples"] == 3 and "In 33% of the sampled rows the target copies" in built.out
