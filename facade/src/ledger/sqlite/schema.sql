-- Format version 1.
CREATE TABLE batches (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    run TEXT NOT NULL,
    total INTEGER NOT NULL,
    page_size INTEGER NOT NULL,
    -- Every page below this has been handed out.
    cursor INTEGER NOT NULL DEFAULT 0,
    -- Milliseconds since 1970.
    expires_at INTEGER
) STRICT;
CREATE INDEX batches_by_expiry ON batches (expires_at) WHERE expires_at IS NOT NULL;

-- Handed out, with no outcome yet.
CREATE TABLE open_pages (
    batch INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    page INTEGER NOT NULL,
    PRIMARY KEY (batch, page)
) STRICT, WITHOUT ROWID;

CREATE TABLE failed_pages (
    batch INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    page INTEGER NOT NULL,
    error TEXT NOT NULL,
    PRIMARY KEY (batch, page)
) STRICT, WITHOUT ROWID;
