"""The command line: arguments in, exit status out. A command is imported only when it runs, so --help is quick."""

import atexit
import gc
import io
import logging
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from embench.cli.arguments import parse
from embench.errors import InputError, shortened
from embench.report.formats import printable

# By convention, a process that a signal has stopped exits with this plus the signal's number.
_SIGNALLED = 128
_SIGPIPE = 13
_MAX_LINE_CHARS = 1500
# Importing makes many objects and no garbage, so Python's default of 700 wastes time.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        _say(prefix + record.getMessage())


def _say(message: str) -> None:
    print(printable(shortened(message, _MAX_LINE_CHARS)), file=sys.stderr, flush=True)


def _terminate(number: int, frame: object) -> NoReturn:
    raise KeyboardInterrupt(number)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns the exit status that docs/limits.md lists.

    Args:
        argv: The words after `embench`. By default they are the process's own.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal that lacks a character must not lose the table.
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("embench")
    handler = _Messages()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    earlier_handler = signal.signal(signal.SIGTERM, _terminate)
    earlier_thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if argv is None:  # The process ends with the command, and need not search every module for garbage as it does.
        atexit.register(gc.freeze)
    try:
        arguments = parse(list(sys.argv[1:] if argv is None else argv))
        from embench.cli.commands import COMMANDS

        command = COMMANDS[arguments.pop("command")]
        return command(**arguments)
    except InputError as error:
        _say(f"error: {error}")
        return 2
    except MemoryError:
        _say("error: out of memory. Stored replies are kept")
        return 2
    except BrokenPipeError:
        return _SIGNALLED + _SIGPIPE
    except OSError as error:
        _say(f"error: {error.filename or 'a file'}: {error.strerror or error}. Stored replies are kept")
        return 2
    except KeyboardInterrupt as stop:
        _say("Stopped. Stored replies are kept; the same command carries on")
        return _SIGNALLED + int(stop.args[0] if stop.args else signal.SIGINT)
    finally:
        gc.set_threshold(*earlier_thresholds)
        signal.signal(signal.SIGTERM, earlier_handler)
        log.removeHandler(handler)
        log.propagate = True
