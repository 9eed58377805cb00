"""``python -m nechain`` is the ``nechain`` command."""

from nechain.cli.app import main

main()
