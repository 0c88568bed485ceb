"""Reads a stream from the ERP one window of time after another, and proves each window complete."""
