"""Alembic revisions of the schema in `tilebook.service.db.tables`."""
