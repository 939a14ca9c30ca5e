"""`python -m avsr`, which is the same as `avsr`."""

from avsr.cli import main

main()
