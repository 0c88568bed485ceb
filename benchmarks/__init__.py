"""`make bench`: wdtsync beside what users would pick instead. docs/concepts/performance.md has the method."""
