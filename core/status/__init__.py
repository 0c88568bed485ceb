"""Finds out how the pipeline stands, and serves that as metrics."""
