"""The entry point: run a command, and turn what goes wrong into one message."""

import gc
import io
import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from gpu_dfrb.cli.parser import build_parser
from gpu_dfrb.errors import BackendError, InputError, explaining_memory, on_command_line
from gpu_dfrb.results.formatting import printable

_INTERRUPTED = 130
_ANALYSES = ("score", "compare", "agree", "study", "clusters", "enrich", "curve")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    options = build_parser().parse_args(arguments)
    options.command_line = shlex.join(["gpu-dfrb", *arguments])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    dialect = on_command_line.set(True)
    try:
        module = "analyse" if options.command in _ANALYSES else options.command
        with explaining_memory():
            status: int = import_module(f"gpu_dfrb.cli.{module}").run(options)
        sys.stdout.flush()
    except (InputError, BackendError) as error:
        return _fail(str(error), 2)
    except MemoryError as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        return _fail("Interrupted.", _INTERRUPTED)
    except BrokenPipeError:
        return 141
    except OSError as error:
        return _fail(str(error), 1)
    finally:
        on_command_line.reset(dialect)
    return status


def _fail(message: str, status: int) -> int:
    with suppress(BrokenPipeError):
        print(f"gpu-dfrb: {printable(message)}", file=sys.stderr, flush=True)
    return status


def console() -> None:
    # Importing the numeric libraries makes many objects and little garbage.
    gc.set_threshold(200_000)
    status = main()
    # Every file is closed by now. Unloading those libraries would only take time, and after Ctrl-C
    # or a closed pipe a kernel may still be running, or standard output refuse to flush.
    with suppress(BrokenPipeError):
        sys.stderr.flush()
    os._exit(status)
