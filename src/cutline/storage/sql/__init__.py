"""Studies in SQLite and PostgreSQL. Importing this loads SQLAlchemy."""
