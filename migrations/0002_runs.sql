CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    workflow_id TEXT NOT NULL REFERENCES workflows (id) ON DELETE CASCADE,
    workflow_name TEXT,
    -- One more with every change: compare-and-swap goes by it.
    version BIGINT NOT NULL,
    status TEXT NOT NULL,
    -- When it counts as lost, unless its driver is heard again. Null once it has ended.
    lost_at BIGINT,
    state TEXT NOT NULL
);
CREATE INDEX runs_of_workflow ON runs (workflow_id, id);
CREATE INDEX runs_of_name ON runs (workflow_name, id);

-- A row for each task, so that an event costs the same in a workflow of any size.
CREATE TABLE run_tasks (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    task TEXT NOT NULL,
    position BIGINT NOT NULL,
    -- How large the task was when the run began.
    scale TEXT,
    state TEXT NOT NULL,
    PRIMARY KEY (run, task)
);

-- An observation whose key the cluster already has is skipped.
ALTER TABLE observations ADD COLUMN key TEXT;
CREATE UNIQUE INDEX observations_of_key ON observations (cluster, key) WHERE key IS NOT NULL;
