"""Deals with what fails on the way through the checkpoint: a message, a batch, a stream's table or a commit."""
