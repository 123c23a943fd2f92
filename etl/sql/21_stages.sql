-- One row is one stage of one run: a tuner file, a section of CLBlast's database, or a problem that was measured.
CREATE VIEW stages AS
WITH everywhere AS (
    FROM internal.known_stages WHERE times_ms IS NOT NULL
    UNION ALL
    FROM internal.stored_stages
)

SELECT run, * EXCLUDE (run) REPLACE (try_cast(date AS DATE) AS date)
FROM everywhere;

COMMENT ON VIEW stages IS 'One row per tuner file, database section or measured problem, with its results as lists; see timings. Key: run, stage_number.';
COMMENT ON COLUMN stages.run IS 'The name of the run.';
COMMENT ON COLUMN stages.vendor IS 'Empty if the file does not give it. The same holds for device_type and architecture.';
COMMENT ON COLUMN stages.stage IS 'The tuner''s kernel family, such as xgemm_11.';
COMMENT ON COLUMN stages.arguments IS 'The problem size and scalar arguments. Times are comparable only if these are equal.';
COMMENT ON COLUMN stages.file IS 'The file that it came from.';
COMMENT ON COLUMN stages.remarks IS 'Why CLBlast''s merge script cannot use the file as it is. For tunescope measure, also whether it finished, and its notes.';
COMMENT ON COLUMN stages.parameter_names IS 'The names of the parameters, sorted.';
COMMENT ON COLUMN stages.configurations IS 'For each result, its values in the order of parameter_names, separated by commas.';
COMMENT ON COLUMN stages.times_ms IS 'The time of each result; NULL for a failure.';
COMMENT ON COLUMN stages.driver IS 'See runs, also for library_version and date.';
COMMENT ON COLUMN stages.spreads IS 'The spread of each result, if the file gives it; see timings.spread.';
COMMENT ON COLUMN stages.failures IS 'Why each result failed, if the file says; see timings.failure.';
COMMENT ON COLUMN stages.method IS 'For a result of tunescope measure: search, or all for a reference. NULL for tuner output.';
COMMENT ON COLUMN stages.current_parameters IS 'The parameters that CLBlast used for the device when tunescope measure ran; NULL for tuner output.';
COMMENT ON COLUMN stages.winner IS 'The parameters that tunescope measure confirmed as correct and faster; NULL if there are none, and for tuner output.';
COMMENT ON COLUMN stages.stage_number IS 'Its position in the run, from 1.';
COMMENT ON COLUMN stages.problem IS 'What was timed, in words: m=1024 n=1024 k=1024.';
COMMENT ON COLUMN stages.m IS 'The problem size, together with n and k. NULL if the kernel has no such size or the file does not give it.';
COMMENT ON COLUMN stages.layout IS 'row or column; NULL if a kernel was timed by itself, as CLBlast''s tuners do.';
COMMENT ON COLUMN stages.transpose IS 'N or T for each matrix, such as NT; NULL if a kernel was timed by itself.';
