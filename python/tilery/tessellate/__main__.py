"""``python -m tilery.tessellate SCRIPT [ARGS]`` runs a TessellateIPU program on Tilery."""

import argparse
import os
import runpy
import sys

from . import install


def main() -> None:
    parser = argparse.ArgumentParser("python -m tilery.tessellate", description=__doc__)
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    if not os.path.exists(given.script):
        parser.error(f"there is no file {given.script}")
    install()
    sys.argv = [given.script, *given.arguments]
    sys.path[0] = os.path.dirname(os.path.abspath(given.script))
    runpy.run_path(given.script, run_name="__main__")


if __name__ == "__main__":
    main()
