"""Times wdtsync beside what users would pick instead: `make bench`. docs/concepts/performance.md has the method."""
