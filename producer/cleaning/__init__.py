"""Turns the ERP's records into messages: converts the values, and hides personal data."""
