"""Measures how the ERP's calls are spent over hours or days, on a clock that skips the waiting."""
