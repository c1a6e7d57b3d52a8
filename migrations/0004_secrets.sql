-- From this schema on, no document holds a secret. The server masks those in older documents in the transaction that
-- applies this migration: see src/store/migrate.rs.
SELECT 1;
