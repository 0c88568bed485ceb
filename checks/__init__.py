"""Checks that need further programs, and so are not part of `make test`."""
