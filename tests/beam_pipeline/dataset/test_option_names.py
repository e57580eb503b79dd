import inspect
from dataclasses import fields

import pytest

from beam_pipeline.dataset.options import ReaderOptions, takes_reader_options


class Reading:
    @takes_reader_options
    def read(self, split="train", batch_size=16, **options):
        return split, ReaderOptions(batch_size=batch_size, **options)


def test_the_signature_names_each_option_with_its_default():
    defaults = {name: each.default for name, each in inspect.signature(Reading().read).parameters.items()}
    assert defaults == {"split": "train"} | {each.name: each.default for each in fields(ReaderOptions)}
    assert Reading().read("valid", 4, seed=3) == ("valid", ReaderOptions(batch_size=4, seed=3))


def test_a_misspelt_option_is_named_with_the_nearest_one():
    with pytest.raises(TypeError, match=r"read\(\) has no option shufle. Did you mean shuffle\?"):
        Reading().read(shufle=True)
    with pytest.raises(TypeError, match="It takes split, batch_size, max_tokens"):
        Reading().read(xyz=1)


@pytest.mark.parametrize(
    "wrong",
    [
        {"repeat": -1},
        {"repeat": 2.5},
        {"repeat": None},
        {"max_tokens": 1e3},
        {"batch_size": None},
        {"rank": "0"},
        {"state": "{}"},
    ],
)
def test_a_value_of_the_wrong_kind_is_named(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} "):
        ReaderOptions(**wrong)
