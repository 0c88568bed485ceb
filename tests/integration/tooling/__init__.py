"""The sandbox, the benchmark and the suite's own fixtures."""
