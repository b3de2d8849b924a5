"""All SQL: the schema, the queries, and the SQLite and PostgreSQL drivers."""
