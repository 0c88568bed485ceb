"""The Flagship edition, and several accounts in one installation."""
