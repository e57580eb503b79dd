from pathlib import Path

import pytest

from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.keywords import settings_of, values_of
from beam_pipeline.settings.parser import Parser
from tests.helpers import write_lines
from transforms.core.errors import InputError
from transforms.core.flags import Number


def parsed(*arguments):
    parser = Parser("build", "")
    parser.add_flags(build_flags())
    return parser.parse(arguments)[0]


def test_every_switch_choice_and_number_gives_what_its_flag_gives():
    keywords, arguments = {}, []
    for name, declared in build_flags().items():
        if declared.default is False:
            keywords[name] = True
            arguments.append(f"--{name}")
        elif declared.choices or isinstance(declared.parse, Number):
            keywords[name] = list(declared.choices)[-1] if declared.choices else declared.parse.most
            arguments.append(f"--{name}={keywords[name]}")
    assert len(keywords) > 30
    assert repr(sorted(values_of(keywords).items())) == repr(sorted(parsed(*arguments).items()))


def test_paths_lists_and_numbers_of_fields():
    keywords = {"source": [Path("a"), "b"], "target": Path("c"), "label_field": 2, "label_names": [0, 1], "vocab": None}
    assert values_of(keywords) == parsed("--source", "a", "b", "--target=c", "--label_field=2", "--label_names=0,1")


def test_keywords_win_over_the_config_and_corpora_are_dicts(tmp_path):
    config = write_lines(tmp_path / "c.yaml", ["pack: true", "seed: 3"])
    settings = settings_of({"config": config, "pack": False, "corpora": [{"name": "a", "input": "a.tsv", "weight": 2}]})
    assert (settings.pack, settings.seed) == (False, 3)
    assert (settings.corpora[0].input, settings.corpora[0].weight) == (("a.tsv",), 2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sequence_lenght": 8}, "Did you mean sequence_length?"),
        ({"sequence_length": 8.5}, "sequence_length: '8.5' is not a whole number from 2"),
        ({"sequence_length": True}, "not True"),
        ({"pack": "false"}, "pack: give True or False, not 'false'."),
        ({"dedup": "all"}, "dedup: 'all' is not one of none, exact, near, source."),
        ({"vocab": ["a", "b"]}, "vocab: give a single"),
        ({"source": {"a", "b"}}, "give a list, not a set"),
        ({"label_names": ["a,b", "c"]}, "may hold a comma"),
        ({"corpora": {"name": "a"}}, "a list with a dict for each corpus"),
        ({"corpora": [{"nmae": "a"}]}, "In corpora: There is no keyword 'nmae'. Did you mean name?"),
        ({"source": "a"}, "--source needs --target"),
    ],
)
def test_a_wrong_keyword_is_named(keywords, message):
    with pytest.raises(InputError) as raised:
        settings_of(keywords)
    assert message in str(raised.value)
