"""Running one command, and turning whatever happens into one line and an exit status."""

import io
import sys
import warnings
from collections.abc import Sequence

import click

from poolconv.cli import printing
from poolconv.cli.commands import poolconv
from poolconv.cli.printing import CLOSED_PIPE, FAILED, INTERRUPTED, SIGNALLED, WRONG_USAGE
from poolconv.errors import PoolconvError, UsageError, describe
from poolconv.runtime.process import on_termination


def run(arguments: Sequence[str]) -> int:
    printing.fill_closed_streams()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # Libraries' warnings are for programmers.
    on_termination(lambda number: sys.exit(SIGNALLED + number))
    try:
        status = poolconv.main(
            arguments, "poolconv", standalone_mode=False, windows_expand_args=False
        )
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return WRONG_USAGE
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "poolconv"
        return _fail(f"{error.format_message()} See `{command} --help`.", WRONG_USAGE)
    except PoolconvError as error:
        return _fail(str(error), WRONG_USAGE if isinstance(error, UsageError) else FAILED)
    except click.Abort:
        return INTERRUPTED
    except SystemExit as leaving:
        return int(leaving.code or 0)
    except printing.ClosedPipeError:
        return CLOSED_PIPE
    except OSError as error:
        from poolconv.runtime.files import is_closed_pipe

        if is_closed_pipe(error):
            return CLOSED_PIPE
        return _fail(f"cannot write the report: {error.strerror or error}", FAILED)
    except Exception as error:
        return _fail(describe(error, "error"), FAILED)
    return int(status or 0)


def _fail(message: str, status: int) -> int:
    printing.complain(message)
    return status
