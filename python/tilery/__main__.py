"""The ``tilery`` command, which is also ``python -m tilery``."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs the command with this process's arguments, and returns its exit status."""
    # Python would hold Ctrl-C back until the native code returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
