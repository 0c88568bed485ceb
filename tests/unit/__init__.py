"""Tests that need no installed server. The simulated ERP runs inside the test's own process."""
