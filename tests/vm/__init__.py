"""Runs tests in emulated machines, for what the host cannot show: see `./run test-vm --help`."""
