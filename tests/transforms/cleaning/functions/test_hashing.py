"""A function's hash follows what it does, and its pickle runs where its files are not."""

import os
import pickle
import subprocess
import sys
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import PROJECT, thorough
from transforms.cleaning.functions.loading import load_function

RULES = '''
import collections, contextlib, enum, functools, logging, pathlib, re, threading, typing
from dataclasses import dataclass, field

import beam_pipeline
import sibling
import own_package.words

LOG = logging.getLogger(__name__)
BAD = {"spam", "eggs", "ham", "bacon"}
DIGITS = re.compile("[0-9]{3}")
UNUSED = (n for n in "a generator cannot be pickled")

class Level(enum.Enum):
    STRICT = 40

    @property
    def above(self):
        return self.value + 1

class Span(typing.NamedTuple):
    low: int = 0

@dataclass(frozen=True)
class Options:
    sizes: list = field(default_factory=lambda: [1])

@contextlib.contextmanager
def seven():
    yield 7

LIST, COUNTS = pathlib.Path("/data/list.txt"), collections.Counter("aab")
NEGATIVE, POSITIVE = lambda n: n < 0, lambda n: n > 0

def describe(text):
    with seven() as number:
        return f"{text!r:>{Span().low}} {[size for size in Options().sizes]} {LIST} {COUNTS['a']} {POSITIVE(number)}"

@functools.cache
def model():
    return lambda text: len(text) % 17

def depth(text):
    return 1 + depth(text[1:]) if text.startswith("(") else 0

@dataclass
class Judge:
    limit: int
    lock = threading.Lock()

    @functools.cached_property
    def doubled(self):
        return self.limit * 2

    @staticmethod
    def count(text):
        return len(text.split())

    def __call__(self, text):
        with self.lock:
            return self.count(text) < self.doubled

JUDGE = Judge(limit=3)

def keep(text, longest=Level.STRICT):
    """Keep what is good."""
    LOG.debug(describe(text))
    try:
        if text in {"no", "never", "not"} or any(word in BAD for word in text.split()):
            return False
    except KeyError:
        return True
    is_plain = not DIGITS.search(text) and depth(text) < 5 and sibling.is_fine(text) and own_package.words.ok(text)
    return is_plain and len(text) < longest.value and JUDGE(text) and model()(text) > 0
'''
FILES = {
    "rules.py": RULES,
    "sibling.py": "MARK = '#'\ndef is_fine(text):\n    return MARK not in text\ndef other():\n    return 'unused'\n",
    "own_package/__init__.py": "",
    "own_package/words.py": "def ok(text):\n    return '@' not in text\n",
}
VERDICTS = {"good day": True, "spam": False, "a 123": False, "a # b": False, "a@b": False, "a b c d e f": False}


def loaded(folder, old="", new=""):
    assert any(old in text for text in FILES.values())
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    return load_function(f"{folder}/rules.py:keep", flag="filter")


def digest(function):
    return load_function(function, flag="filter").digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("depth(text) < 5", "depth(text) <= 5"),
        ('"bacon"', '"beans"'),
        ('"never"', '"ever"'),
        ("[0-9]{3}", "[0-9]{4}"),
        ("STRICT = 40", "STRICT = 41"),
        ("% 17", "% 19"),
        ("1 + depth", "2 + depth"),
        ("limit=3", "limit=4"),
        ("limit * 2", "limit * 3"),
        ("len(text.split())", "len(text)"),
        ("KeyError", "OSError"),
        ("MARK = '#'", "MARK = '%'"),
        ("lambda: [1]", "lambda: [2]"),
        ("self.value + 1", "self.value + 2"),
        ("low: int = 0", "low: int = 1"),
        (":>{Span().low}", ":<{Span().low}"),
        ("yield 7", "yield 8"),
        ("list.txt", "other.txt"),
        ("lambda n: n > 0", "lambda n: n > 1"),
        ("'@' not in", "'@' in"),
    ],
)
def test_a_change_in_anything_that_it_uses_changes_the_hash(tmp_path, old, new):
    assert loaded(tmp_path / "a").digest != loaded(tmp_path / "b", old, new).digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import sibling\n", "\n\nimport sibling  # a comment\n"),
        ('    """Keep what is good."""\n', ""),
        ("    try:\n", "    # A comment.\n    try:\n\n"),
        ("UNUSED =", "def unrelated(): ...\nUNUSED ="),
        ("'unused'", "'still unused'"),
        ("lambda n: n < 0", "lambda n: n < -10"),
        ("def depth(text):", "def depth(\n    text: str,\n) -> int:"),
        ('"never"', "'never'"),
        ('"spam", "eggs"', '"eggs", "spam"'),
    ],
)
def test_its_place_its_comments_and_its_neighbours_do_not(tmp_path, old, new):
    assert loaded(tmp_path / "a").digest == loaded(tmp_path / "b", old, new).digest


def test_the_hash_is_the_same_in_every_release_and_under_every_python(tmp_path):
    """Manifests hold it, so another value here would refuse every append to a dataset with a function."""
    assert loaded(tmp_path).digest == "4821809db1960a15"


def test_a_function_without_its_source_or_with_an_edited_one_is_hashed_as_it_runs(tmp_path):
    path = tmp_path / "rules.py"

    def run(limit, written):
        path.write_text(written)
        exec(compile(f"def keep(text): return len(text) < {limit}", path, "exec"), names := {})
        return digest(names["keep"])

    five = "def keep(text): return len(text) < 5"
    assert run(3, "") == run(3, five) != run(4, five)
    assert run(3, five) != run(5, five)


def test_loading_a_file_leaves_no_trace_and_an_import_gives_the_same_hash(tmp_path, monkeypatch):
    path = list(sys.path)
    from_file = loaded(tmp_path)
    assert sys.path == path and not [name for name in sys.modules if name.startswith(("sibling", "own_package"))]
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_package/other.py").touch()
    try:
        assert load_function("rules:keep", flag="filter") == from_file
        __import__("own_package.other")
        assert sys.modules["rules"].Judge.count("a b") == 2
        assert load_function(sys.modules["rules"].keep, flag="filter") == from_file
    finally:
        for name in ("rules", "sibling", "own_package", "own_package.words", "own_package.other"):
            sys.modules.pop(name, None)


@thorough  # The Flink case, which CI runs, also compares hashes between processes and ships functions.
def test_another_process_finds_the_same_hash_and_runs_the_pickle_without_the_files(tmp_path):
    function = loaded(tmp_path / "code")
    program = f"""
import pickle, sys
sys.modules["beam_pipeline"] = None  # Workers do not have it.
function = pickle.load(sys.stdin.buffer)
with function.in_use() as keep:
    assert {{text: bool(keep(text=text)) for text in {list(VERDICTS)}}} == {VERDICTS}
del sys.modules["beam_pipeline"]
from transforms.cleaning.functions.loading import load_function
assert load_function("code/rules.py:keep", flag="filter") == function
"""
    environment = os.environ | {"PYTHONPATH": str(PROJECT), "PYTHONHASHSEED": "7"}
    command = [sys.executable, "-c", program]
    subprocess.run(command, input=pickle.dumps(function), cwd=tmp_path, env=environment, check=True)


def at_most(limit):
    return lambda text: len(text) <= limit


def shorter(text, limit):
    return len(text) < limit


class Shorter:
    def __init__(self, limit):
        self.limit = limit

    def __call__(self, text):
        return len(text) < self.limit


@pytest.mark.parametrize("make", [at_most, Shorter, lambda n: partial(shorter, limit=n), lambda n: Shorter(n).__call__])
def test_closures_objects_partials_and_methods_count_with_their_values(make):
    assert digest(make(3)) == digest(make(3)) != digest(make(4))


def test_calling_the_copy_leaves_the_callers_objects_alone():
    seen, method = [], Shorter.__call__
    judge = Shorter(3)
    function = load_function(lambda text: seen.append(text) or judge(text), flag="filter")
    with function.in_use() as copy:
        assert copy(text="ab") and not copy(text="abc")
    assert seen == [] and Shorter.__call__ is method and function.name == "lambda"


PLAIN = st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([0.0, 1.0, "", "1", "None", b"", b"1"])
VALUES = st.recursive(
    PLAIN, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(PLAIN, inner), max_leaves=4
)


@settings(max_examples=60)
@given(VALUES, VALUES)
def test_values_have_the_same_hash_only_if_they_are_the_same(one, other):
    assert (digest(at_most(one)) == digest(at_most(other))) == (repr(one) == repr(other))


@thorough
def test_a_models_weights_count_and_their_address_does_not(torch):
    def judge(seed):
        torch.manual_seed(seed)
        model = torch.nn.Linear(1, 1)
        return lambda text: model(torch.ones(1)).item() > 0

    judges = [judge(0), judge(0), judge(1)]
    assert digest(judges[0]) == digest(judges[1]) != digest(judges[2])
