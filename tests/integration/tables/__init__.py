"""Tables copied from another database."""
