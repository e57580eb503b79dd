"""Stopping a build at a chosen point, and counting the work that a build does."""

import errno
import itertools
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest import mock

from beam_pipeline.job import run
from beam_pipeline.publishing.output import Output
from tests.helpers import PROJECT
from transforms.stages import read, tokenize, write
from transforms.storage.base import Writer
from transforms.storage.local import LocalStore

# This sends a real signal to its own process as it is about to finish a shard.
_SIGNALLING = """
import itertools, os, sys, time
from beam_pipeline import main
from transforms.core.activity import current_activity
from transforms.stages import write

sent, shards = int(sys.argv.pop(1)), int(sys.argv.pop(1))
finish, calls = write._OpenShard.finish, itertools.count()

def signalling(shard):
    if next(calls) == shards:
        os.kill(os.getpid(), sent)
        while True:
            current_activity().check()
            time.sleep(0.01)
    return finish(shard)

write._OpenShard.finish = signalling
main.run_as_program()
"""


def signal_while_writing(flags, sent, *, after_shards):
    """Run a build in a process of its own, which gets a signal once it has finished so many shards."""
    command = [sys.executable, "-c", _SIGNALLING, int(sent), after_shards, *flags, "--direct_num_workers=1"]
    ended = subprocess.run(list(map(str, command)), cwd=PROJECT, capture_output=True, text=True, check=False)
    assert ended.returncode == (1 if sent == signal.SIGTERM else -sent), ended.stderr
    assert "Traceback" not in ended.stderr
    return ended.stderr


@contextmanager
def killed_at(owner, name, *, after=0):
    """Make a function fail from its call number `after` on. As after SIGKILL, nothing is tidied."""
    original, calls = getattr(owner, name), itertools.count()

    def failing(*arguments, **keywords):
        if next(calls) >= after:
            raise ConnectionResetError("killed")
        return original(*arguments, **keywords)

    with mock.patch.object(owner, name, failing), mock.patch.object(Output, "clean_up"):
        yield


def killed_while_writing(*, after_shards):
    return killed_at(write._OpenShard, "finish", after=after_shards)


@contextmanager
def full_disk_at(step, *, abrupt):
    """Make one move, deletion or closing of a file fail, and give the counter of these calls.

    If the fault is `abrupt`, all later calls fail too. As after SIGKILL, nothing is then tidied.
    """
    calls = itertools.count()

    def failing(original):
        def call(*arguments):
            if (number := next(calls)) == step or (abrupt and number > step):
                raise OSError(errno.ENOSPC, "No space left on device")
            return original(*arguments)

        return call

    with ExitStack() as patches:
        for owner, name in ((LocalStore, "move"), (LocalStore, "delete"), (Writer, "close")):
            patches.enter_context(mock.patch.object(owner, name, failing(getattr(owner, name))))
        if abrupt:
            patches.enter_context(mock.patch.object(Output, "clean_up"))
        yield calls


@contextmanager
def counted_work():
    """Count the passes over the input, the times that vocabularies are learned, and the rows and shards."""
    work = Counter()

    def counting(owner, name, key, amount=lambda *_: 1):
        original = getattr(owner, name)

        def call(*arguments, **keywords):
            work[key] += amount(*arguments)
            return original(*arguments, **keywords)

        return mock.patch.object(owner, name, call)

    with (
        counting(read, "read_tasks", "passes"),
        counting(run, "learn_models", "learned"),
        counting(tokenize, "tokenize", "rows", lambda block, *_: block.rows_read),
        counting(write._OpenShard, "finish", "shards"),
    ):
        yield work
