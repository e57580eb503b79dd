import re

import pytest

from beam_pipeline.commands.registry import COMMANDS
from beam_pipeline.main import main
from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.topics import TOPICS


@pytest.fixture
def shown(capsys):
    def show(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        assert ended.value.code == 0
        return capsys.readouterr().out

    return show


def flags_in(page):
    return re.findall(r"(?m)^  --(?!help)(\w+)", page)


def test_the_first_page_has_a_dozen_flags_and_names_every_command_and_topic(shown):
    page = shown("--help")
    assert len(flags_in(page)) == 12 and page == shown("-h") == shown("build", "--help")
    assert all(f"\n  {name} " in page for name in COMMANDS)
    assert re.findall(r"--help=(\w+)", page) == [*TOPICS, "all"]


@pytest.mark.parametrize("command", ["build", "plan"])
def test_every_flag_is_in_exactly_one_topic(shown, command):
    by_topic = [flags_in(shown(command, f"--help={topic}")) for topic in TOPICS]
    assert all(by_topic)
    assert [name for names in by_topic for name in names] == flags_in(shown(command, "--help=all")) == [*build_flags()]


def test_a_topic_may_follow_a_space_or_be_the_name_of_a_flag(shown):
    assert shown("--help", "cleaning") == shown("--help=cleaning")
    assert flags_in(shown("--help=vocab-size")) == ["vocab_size"]


def test_an_unknown_topic_is_refused_with_the_nearest(capsys):
    assert main(["--help=cleening"]) == 2
    assert "Did you mean --help=cleaning?" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["inspect", "verify", "compact", "vectors"])
def test_a_small_command_shows_all_of_its_flags_at_once(shown, command):
    page = shown(command, "--help")
    assert flags_in(page) and page == shown(command, "--help=all")
