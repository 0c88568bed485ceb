"""`make chaos`: the real programs on real servers, under seeded faults, judged against the simulated ERP."""
