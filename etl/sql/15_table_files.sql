-- One row is one revision of one table file in a loaded git history.
CREATE TABLE table_files AS
SELECT source AS history, blob_id, path, content
FROM raw_history;

COMMENT ON TABLE table_files IS 'One row per history and git blob of a table file. Empty unless history is loaded. Key: history, blob_id, path.';
COMMENT ON COLUMN table_files.history IS 'The name of the history; also the origin of its versions.';
COMMENT ON COLUMN table_files.blob_id IS 'The file''s git blob id, as in the index line of a patch.';
COMMENT ON COLUMN table_files.content IS 'The C++ text.';
