"""`accelerate launch scripts/infer.py <the arguments of embench run>`: one rank of a run."""

import sys

from embench.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
