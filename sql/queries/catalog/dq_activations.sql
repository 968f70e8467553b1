-- Changing these columns, or what they hold, needs a new FORMAT and a migration.
(name VARCHAR NOT NULL, version INTEGER NOT NULL, alias_of VARCHAR, activated_at TIMESTAMP NOT NULL)
