"""The `donewatch` command."""

import os
import sys

from donewatch.cli.process import allow_many_sockets, tune_the_collector


def main() -> None:
    tune_the_collector()
    allow_many_sockets()
    try:
        from donewatch.cli.app import run

        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    # All output has been flushed, and freeing a long history object by object would only delay the exit.
    os._exit(code)


if __name__ == "__main__":
    main()
