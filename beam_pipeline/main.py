"""The command line: `python -m beam_pipeline.main [COMMAND] FLAGS`."""

import gc
import importlib
import json
import logging
import signal
import sys
from collections.abc import Sequence

from beam_pipeline import console, process
from beam_pipeline.commands.registry import COMMANDS
from beam_pipeline.errors import EXIT_BUSY, EXIT_FAILED, EXIT_WRONG_INPUT, BusyError, JobError, explained
from beam_pipeline.findings import WithFindings
from beam_pipeline.settings.parser import nearest
from transforms.core.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    typed = list(sys.argv[1:] if arguments is None else arguments)
    with console.collecting(prints=True) as messages:
        # It holds even if the flags cannot be parsed.
        messages.as_json = any(argument.partition("=")[0] == "--json" for argument in typed)
        try:
            command, flags = _split_command(typed)
            return importlib.import_module(f"beam_pipeline.commands.{command}").run(flags)
        except Exception as error:
            logging.getLogger(__name__).info("The command failed.", exc_info=True)
            reason = explained(error)
            if isinstance(reason, JobError):
                return _fail(f"{reason}\n{reason.advice}", EXIT_FAILED)
            return _fail(str(reason), EXIT_BUSY if isinstance(reason, BusyError) else EXIT_WRONG_INPUT)
        except KeyboardInterrupt:
            return _fail("Stopped. The same command finishes the job.", EXIT_FAILED)


def _fail(message: str, exit_status: int) -> int:
    console.error(message)
    messages = console.current_messages()
    if messages.as_json:
        found = WithFindings(findings=messages.findings).findings_as_dict()
        console.show(json.dumps({"status": "failed", "error": message, "exit_status": exit_status, **found}))
    return exit_status


def _split_command(arguments: list[str]) -> tuple[str, list[str]]:
    # run_local.sh puts --runner before everything that the user typed, and a scheduler's wrapper may put --json there.
    may_lead = [argument.startswith("--runner=") or argument == "--json" for argument in arguments]
    at = [*may_lead, False].index(False)
    if at == len(arguments) or arguments[at].startswith("-"):
        return "build", arguments
    if arguments[at] not in COMMANDS:
        meant = nearest(arguments[at], COMMANDS)
        raise InputError(
            f"There is no command {arguments[at]!r}. Did you mean {meant}? The commands are {', '.join(COMMANDS)}."
        )
    return arguments[at], arguments[:at] + arguments[at + 1 :]


def run_as_program() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    process.tune(sys.argv[1:])
    process.reserve_standard_output()
    status = main()
    gc.freeze()  # Otherwise Python would walk all of Beam's objects once more before it exits.
    sys.exit(status)


if __name__ == "__main__":
    run_as_program()
