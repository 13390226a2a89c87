"""`python -m hoistery`."""

from hoistery.cli import run

run()
