-- A table's summary moves to rows of its own, so that adding a small file does not rewrite it.
CREATE TABLE table_summaries (
    name TEXT NOT NULL,
    -- Part 0 is the summary as it was last written whole. Each later part summarises files that were added since.
    part BIGINT NOT NULL,
    summary BYTEA NOT NULL,
    PRIMARY KEY (name, part)
);

INSERT INTO table_summaries (name, part, summary)
SELECT name, 0, summary FROM table_statistics WHERE summary IS NOT NULL;

ALTER TABLE table_statistics DROP COLUMN summary;
