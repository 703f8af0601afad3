"""What a study keeps, and where: in memory, in SQLite or in PostgreSQL."""
