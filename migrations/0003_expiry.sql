-- When its driver or a user last changed it. A run that has ended expires by this.
ALTER TABLE runs ADD COLUMN changed_at BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET changed_at = (SELECT created_at FROM workflows WHERE id = workflow_id);
