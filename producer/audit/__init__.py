"""Checks the past against the ERP in spare calls, mends what differs, and marks the orders that the ERP has deleted."""
