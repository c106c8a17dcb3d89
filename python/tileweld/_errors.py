class CompileError(Exception):
    """A kernel, a schedule or an option was refused. The message names the place and the cause."""

    __module__ = "tileweld"
