-- One row is one file of a run that gave no timings.
CREATE TABLE skipped_files AS
WITH skipped AS (
    SELECT name AS run, unnest((details -> 'skipped')::VARCHAR[][]) AS pair
    FROM raw_sources
    WHERE kind = 'run'
)

SELECT DISTINCT run, pair[1] AS file, pair[2] AS reason
FROM skipped
ORDER BY ALL;

COMMENT ON TABLE skipped_files IS 'One row per stray or broken file that came with a run. Key: run, file, reason.';
COMMENT ON COLUMN skipped_files.reason IS 'Why it gave no timings.';
