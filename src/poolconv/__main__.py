"""The process: set up for a short life, run the command, and leave at once."""

import sys

from poolconv.runtime import process


def main() -> None:
    process.tune_process()
    try:
        from poolconv.cli.main import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    process.leave(status)


if __name__ == "__main__":
    main()
