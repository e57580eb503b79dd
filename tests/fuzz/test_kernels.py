"""Each kernel against a plain version."""

import json
import struct

import numpy as np
import pytest
import tensorflow as tf

from tests.fuzz import cases
from transforms.core import text
from transforms.core.block import Block, Origin, Split
from transforms.core.features import Dense, Feature, Padded
from transforms.core.ragged import Ragged
from transforms.core.rejects import as_json, in_input_order
from transforms.core.table import Table
from transforms.kernels import groups, parse, unicode
from transforms.kernels.nesting import deepest
from transforms.kernels.scans import best_stretch
from transforms.shuffle.packing import pack
from transforms.tokenizers.training.counts import wordpiece_words
from transforms.tokenizers.wordpiece import WordPiece
from transforms.writers.base import DamagedShardError
from transforms.writers.example_encoding import encode
from transforms.writers.example_parsing import Frames


def test_utf8():
    def check(noise):
        rows = [cases.text(noise) for _ in range(noise.randrange(12))]
        column = cases.scattered(noise, rows)
        assert text.lower(column).strings() == [row.lower() for row in rows]
        assert text.count_words(column).tolist() == [len(row.split()) for row in rows]
        assert text.count_characters(column).tolist() == list(map(len, rows))
        assert text.is_blank(column).tolist() == [not row.strip() for row in rows]
        assert text.letters(column).strings() == ["".join(c for c in row if has(c, unicode.LETTER)) for row in rows]
        broken = [cases.mutated(noise, row.encode()) for row in rows] + [row.encode() for row in rows]
        invalid = [row.decode(errors="ignore").encode() != row for row in broken]
        assert text.is_invalid(cases.scattered(noise, broken)).tolist() == invalid

    cases.run(check)


def has(char, flag):
    return unicode.properties()[ord(char)] & flag


def plain_words(row):
    spaced = (" " if has(c, unicode.SEPARATES) else f" {c} " if has(c, unicode.STANDS_ALONE) else c for c in row)
    return list(filter(None, "".join(spaced).split(" ")))


def plain_pieces(word, ids):
    pieces, prefix = [], ""
    while word and (prefix or len(word.encode()) <= 100):
        if not (size := max((n for n in range(1, min(len(word), 4) + 1) if prefix + word[:n] in ids), default=0)):
            break
        pieces, word, prefix = [*pieces, ids[prefix + word[:size]]], word[size:], "##"
    return [0] if word else pieces


def test_wordpiece_with_a_cache_that_fills_up():
    letters = [char for char in dict.fromkeys(cases.CHARACTERS) if char.isprintable() and char != " "]
    tokens = ["[UNK]", *letters, *(f"##{char}" for char in letters[:-2]), "aaaa", "##aaaa", "##žž", "ab"]
    ids = {token: number for number, token in enumerate(tokens)}
    tokenizers = [WordPiece("\n".join(tokens).encode(), lowercase=lowercase) for lowercase in (False, True)]

    def check(noise):
        rows, tokenizer = [cases.text(noise) for _ in range(noise.randrange(30))] * 2, noise.choice(tokenizers)
        words = [plain_words(row.lower() if tokenizer.lowercase else row) for row in rows]
        column = cases.scattered(noise, rows)
        assert tokenizer.encode(column).tolist() == [
            [n for word in row for n in plain_pieces(word, ids)] for row in words
        ]
        assert wordpiece_words(column).to_pylist() == [word.encode() for row in rows for word in plain_words(row)]

    cases.run(check)


def frames_of(data, count):
    data, starts, stops = np.frombuffer(bytearray(data), np.uint8), np.empty(count, np.int64), np.empty(count, np.int64)
    found = parse.find_records(data, 0, starts, stops)[0]
    return Frames("shard", data, starts[:found], stops[:found])


def test_tfrecords_are_written_as_protobuf_reads_them_and_damage_is_never_read():
    def check(noise):
        count, length = noise.randrange(1, 5), noise.choice([1, 3, 64, 130, 4000])
        rows = [[noise.getrandbits(noise.randrange(1, 32)) for _ in range(noise.randrange(70))] for _ in range(count)]
        ids, floats = Ragged.of(rows), [struct.pack("<2f", noise.random(), 1) for _ in rows]
        features = {
            "ids": Padded(ids, length, noise.choice([0, 127, 128, 2**31 - 1])),
            "floats": Dense(np.frombuffer(bytearray(b"".join(floats)), "<f4").reshape(count, 2)),
            "ž" * noise.randrange(1, 80): Padded(ids[::-1], length),
        }
        content = b"".join(encode(features))
        frames = frames_of(content, count)
        payloads = [content[start:stop] for start, stop in zip(frames.starts, frames.stops, strict=True)]
        examples = [tf.train.Example.FromString(payload).features.feature for payload in payloads]
        assert [struct.pack("<2f", *example["floats"].float_list.value) for example in examples] == floats
        for name in features.keys() - {"floats"}:
            assert [list(example[name].int64_list.value) for example in examples] == features[name].to_array().tolist()
        spec = {"ids": Feature("int64", (length,)), "floats": Feature("float32", (2,))}
        assert frames.parse(slice(None), spec)["ids"].tolist() == features["ids"].to_array().tolist()

        damaged = frames_of(cases.mutated(noise, content), count)
        assert all(damaged.data[a:b].tobytes() in payloads for a, b in zip(damaged.starts, damaged.stops, strict=True))
        payload = np.frombuffer(bytearray(cases.mutated(noise, payloads[0])), np.uint8)  # past the checksums
        try:
            read = Frames("shard", payload, np.array([0]), np.array([len(payload)])).parse(slice(None), spec)
        except DamagedShardError:
            return
        assert read["floats"].tobytes() in payload.tobytes()

    cases.run(check)


def test_grouping_gathering_and_packing():
    def check(noise):
        borders = np.array([0, *sorted(noise.choices(range(99), k=noise.randrange(9))), 99])
        keys = np.array(noise.choices(range(99), k=noise.randrange(60)), np.int64)
        order, cuts = groups.order_by_group(keys, borders)
        numbers = borders.searchsorted(keys, "right") - 1
        assert order.tolist() == np.argsort(numbers, kind="stable").tolist()
        assert np.diff(cuts).tolist() == np.bincount(numbers, minlength=len(borders) - 1).tolist()

        rows, border = [cases.text(noise) for _ in keys], noise.randrange(len(keys) + 1)
        parts = [cases.scattered(noise, part) for part in (rows[:border], rows[border:])]
        assert Ragged.gather(parts, order).strings() == [rows[number] for number in order]

        length = noise.randrange(2, 40)
        sides = [np.array([noise.randint(least, length) for _ in range(len(keys) + 1)]) for least in (0, 1)]
        packing = pack(*sides, length=length, seed="fuzz")
        assert sorted(packing.members) == list(range(len(keys) + 1))
        assert all(packing.segments_and_positions(side)[0].lengths.max() <= length for side in sides)

    cases.run(check)


def test_rejects_are_the_lines_that_json_writes():
    def check(noise):
        rows = [cases.mutated(noise, cases.text(noise).encode()) for _ in range(noise.randrange(1, 9))]
        files, numbers = [cases.text(noise) + "%s" for _ in rows], np.arange(len(rows))
        lines = np.array([noise.getrandbits(noise.randrange(64)) for _ in rows])
        origins = tuple(Origin(n, {"source": file}) for n, file in enumerate(files))
        block = Block(Split("train", 9, 9), 0, origins, numbers, lines, Table({"source": Ragged.of_text(rows)}))
        block = block.drop(numbers % 2 == 0, 'e"ven')
        block = block.drop(np.ones(len(block)), "odd")
        expected = [
            {"split": "train", "file": files[n], "line": int(lines[n]), "reason": ['e"ven', "odd"][n % 2], "row": n}
            | {"source": row[:500].decode(errors="backslashreplace")}
            for n, row in enumerate(rows)
        ]
        assert bytes(in_input_order(block.rejects)).decode() == "".join(as_json(row) + "\n" for row in expected)

    cases.run(check)


def test_the_depth_of_json():
    def nested(noise, depth):
        inner = nested(noise, depth - 1) if depth else cases.text(noise, '[{"\\a}')
        return inner if not depth else noise.choice([[inner, "]"], {"\\": inner}])

    def check(noise):
        depth, state = noise.randrange(9), np.zeros(3, np.int64)
        data = np.frombuffer(json.dumps(nested(noise, depth)).encode(), np.uint8)
        assert max(deepest(part, state) for part in np.split(data, [noise.randrange(len(data))])) == depth

    cases.run(check)


def test_scans():
    def check(noise):
        rows = [noise.choices(range(-1, 3), k=noise.randrange(70)) for _ in range(noise.randrange(9))]
        length = noise.randrange(70)
        assert Ragged.of(rows)[::-1].cut(length).count(-1).tolist() == [row[:length].count(-1) for row in rows[::-1]]

        gains = np.float32(noise.choices(range(-4, 4), k=noise.randrange(30)))
        first, stop, best = best_stretch(gains)
        sums = np.append(0, gains.cumsum())
        assert best == gains[first:stop].sum() == np.triu(sums - sums[:, None]).max()

    cases.run(check)


def test_any_int64_is_read_as_protobuf_wrote_it():
    def check(noise):
        widths = noise.choices([7, 7, 7, 14, 21, 22, 35, 64], k=noise.randrange(1, 4))
        drawn = [noise.getrandbits(noise.choice(widths)) for _ in range(noise.randrange(1, 40))]
        values = np.array(drawn, np.uint64).view(np.int64).tolist()
        example = tf.train.Example(features={"feature": {"ids": {"int64_list": {"value": values}}}}).SerializeToString()
        data = np.frombuffer(bytearray(example + noise.randbytes(noise.choice([0, 3, 20]))), np.uint8)
        frames = Frames("shard", data, np.array([0]), np.array([len(example)]))

        def read(length):
            return frames.parse(slice(None), {"ids": Feature("int64", (length,))})["ids"].tolist()

        assert read(len(values)) == [values]
        with pytest.raises(DamagedShardError):
            read(noise.choice([length for length in range(1, 50) if length != len(values)]))

    cases.run(check)
