"""Alembic runs this file. The store hands it a connection whose transaction covers the whole migration."""

from alembic import context

from clustertop.history.schema import FORMAT_TABLE

if hasattr(context, "config"):  # It has none when the file is merely imported.
    context.configure(connection=context.config.attributes["connection"], version_table=FORMAT_TABLE)
    context.run_migrations()
