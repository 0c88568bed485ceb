"""What the fork server imports, once for all of its children."""

import gc
from importlib import import_module

for name in (
    "tests.support.forked",
    # The commands import these only when they need them.
    "ops.console.server",
    "ops.doctor.tables",
    "ops.switching.comparing",
    "ops.switching.importing",
    "ops.tables.init",
    "ops.tables.verify",
    "producer.tables.poller",
    "psycopg",
    "sqlalchemy.dialects.mysql",
    "sqlalchemy.dialects.postgresql",
    "pytest",  # each child imports the main program again
):
    import_module(name)

gc.freeze()  # or each child's collector would touch, and so copy, all of it
