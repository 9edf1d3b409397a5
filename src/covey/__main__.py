"""`python -m covey`."""

from covey.commands.app import main

main()
