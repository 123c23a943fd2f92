-- One row is one stage of one run: one tuner file, or one section of CLBlast's database.
CREATE VIEW stages AS
WITH everywhere AS (
    FROM internal.known_stages WHERE times_ms IS NOT NULL
    UNION ALL
    FROM internal.stored_stages
)

SELECT run, * EXCLUDE (run) REPLACE (try_cast(date AS DATE) AS date)
FROM everywhere;

COMMENT ON VIEW stages IS 'One row per tuner file or database section, with its results as lists; see timings. Key: run, stage_number.';
COMMENT ON COLUMN stages.run IS 'The name of the run.';
COMMENT ON COLUMN stages.vendor IS 'Empty where the file does not say; so are device_type and architecture.';
COMMENT ON COLUMN stages.stage IS 'The tuner''s kernel family, such as xgemm_11.';
COMMENT ON COLUMN stages.arguments IS 'The problem size and scalars. Times compare only where these are equal.';
COMMENT ON COLUMN stages.file IS 'The file that it came from.';
COMMENT ON COLUMN stages.remarks IS 'What CLBlast''s merge script would make of that file. For tunescope measure, also whether it finished, and its notes.';
COMMENT ON COLUMN stages.parameter_names IS 'Sorted.';
COMMENT ON COLUMN stages.configurations IS 'Per result, its values in that order, separated by commas.';
COMMENT ON COLUMN stages.times_ms IS 'Per result; NULL for a failure.';
COMMENT ON COLUMN stages.driver IS 'As in runs; so are library_version and date.';
COMMENT ON COLUMN stages.spreads IS 'Per result, where the file says; see timings.spread.';
COMMENT ON COLUMN stages.failures IS 'Per result, where the file says; see timings.failure.';
COMMENT ON COLUMN stages.method IS 'For a result of tunescope measure: search, or all for a reference. NULL for tuner output.';
COMMENT ON COLUMN stages.current_parameters IS 'What the device got when tunescope measure ran; NULL for tuner output.';
COMMENT ON COLUMN stages.winner IS 'What tunescope measure confirmed as right and faster; NULL if nothing was, and for tuner output.';
COMMENT ON COLUMN stages.stage_number IS 'Its place in the run, from 1.';
COMMENT ON COLUMN stages.problem IS 'What was timed, in words: m=1024 n=1024 k=1024.';
COMMENT ON COLUMN stages.m IS 'A size of the problem; so are n and k. NULL where the kernel has none or the file does not say.';
COMMENT ON COLUMN stages.layout IS 'row or column; NULL for a bare kernel, as CLBlast''s tuners time it.';
COMMENT ON COLUMN stages.transpose IS 'N or T for each matrix, such as NT; NULL for a bare kernel.';
