"""Declares the streams of the Enterprise edition (企业版). Each module declares the stream that it is named after.

The other edition's streams have the same names, so code that needs only names may take them from here. For anything
else, ask the edition of the settings or of the database.
"""

from schemas.editions import ENTERPRISE

STREAMS = ENTERPRISE.streams
DIRECTORIES = ENTERPRISE.directories
DECLARATIONS = ENTERPRISE.declarations
# The others are optional. Until one of those is installed, a copied table may have its name.
ALWAYS_INSTALLED = {name: one for name, one in DECLARATIONS.items() if not one.optional}
