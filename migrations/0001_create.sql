-- SQLite and PostgreSQL both read this. Times are milliseconds since 1970, ids are UUIDv7s (so they sort by age),
-- and documents are JSON. A change to the form of any document needs a migration, so that older builds refuse it.
-- Large columns come last, because SQLite reads a row from its start.

CREATE TABLE table_statistics (
    name TEXT PRIMARY KEY,
    -- New with every change: caches and compare-and-swap go by it.
    version TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    row_count BIGINT,
    size_bytes BIGINT,
    -- What users declared, to be laid over the summary of the files that they uploaded.
    declared TEXT NOT NULL,
    -- The two together, as users read them.
    described TEXT NOT NULL,
    summary BYTEA
);

CREATE TABLE clusters (
    name TEXT PRIMARY KEY,
    -- New whenever an observation that this cluster learns from comes or goes.
    history_version TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    description TEXT NOT NULL
);

CREATE TABLE observations (
    id TEXT PRIMARY KEY,
    cluster TEXT NOT NULL REFERENCES clusters (name) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    -- Set where a run tells only of its own job.
    job TEXT,
    created_at BIGINT NOT NULL,
    -- What the models learn from: the run, with the statistics and the cluster of its moment.
    record TEXT NOT NULL,
    submitted TEXT NOT NULL
);
CREATE INDEX observations_of_cluster ON observations (cluster, id, kind, job);
CREATE INDEX observations_of_kind ON observations (kind, id, cluster);

CREATE TABLE workflows (
    id TEXT PRIMARY KEY,
    name TEXT,
    status TEXT NOT NULL,
    verdict TEXT,
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    attempts BIGINT NOT NULL,
    -- When a worker may take it: at once if it is queued, when its lease ends if it is running, else never.
    due_at BIGINT,
    lease TEXT
);
CREATE INDEX workflows_of_name ON workflows (name, id);
CREATE INDEX workflows_unfinished ON workflows (id) WHERE due_at IS NOT NULL;

-- Apart from `workflows`, so that renewing a lease does not rewrite them.
CREATE TABLE workflow_documents (
    id TEXT PRIMARY KEY REFERENCES workflows (id) ON DELETE CASCADE,
    -- The plan, or the problem.
    outcome TEXT,
    request TEXT NOT NULL
);

CREATE TABLE idempotency_keys (
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- What the request made or added to. The key lasts as long as that does.
    resource TEXT NOT NULL,
    PRIMARY KEY (scope, key)
);
CREATE INDEX idempotency_keys_of_resource ON idempotency_keys (resource);
