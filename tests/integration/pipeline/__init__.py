"""Both programs together, and what a reader of the tables may rely on."""
