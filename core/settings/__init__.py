"""Declares the settings, reads them from files and the environment, and checks them."""
