"""The entry point: run a command, and turn what goes wrong into one message."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from gpu_dfrb.cli.parser import build_parser
from gpu_dfrb.errors import BackendError, InputError
from gpu_dfrb.formatting import printable


def main(argv: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = import_module(f"gpu_dfrb.cli.{options.command}").run(options)
        sys.stdout.flush()
    except (InputError, BackendError) as error:
        return _fail(str(error), 2)
    except MemoryError as error:
        return _fail(f"Out of memory ({error}). Use fewer threads or shuffles.", 1)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)
    except OSError as error:
        # Python flushes standard output again on exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141 if isinstance(error, BrokenPipeError) else _fail(str(error), 1)
    return status


def _fail(message: str, status: int) -> int:
    print(f"gpu-dfrb: {printable(message)}", file=sys.stderr)
    return status
