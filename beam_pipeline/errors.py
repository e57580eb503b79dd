"""How a run can fail besides wrong input."""


class JobError(RuntimeError):
    """The job failed, and a retry may help."""


class BusyError(RuntimeError):
    """Another run holds the output."""
