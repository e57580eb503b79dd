"""Errors that are the user's to mend."""


class InputError(ValueError):
    """Flags or input are wrong, and a retry will not help. The message says what to do."""


def missing_extra(purpose: str, module: str, extra: str) -> InputError:
    return InputError(
        f"For {purpose}, {module} must be installed, and it is not. "
        f"In the project's folder, run: pip install -c constraints.txt '.[{extra}]'"
    )
