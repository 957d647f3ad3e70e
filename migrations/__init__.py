"""Alembic revisions of the schema in `tilebook.service.tables`."""
