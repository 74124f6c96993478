"""`python -m cladescan`."""

from cladescan.cli import main

main()
