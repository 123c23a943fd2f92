-- One row is one stage of one run: one tuner file, or one section of CLBlast's database.
CREATE TABLE stages AS
SELECT source AS run, * EXCLUDE (source)
FROM raw_run;

COMMENT ON TABLE stages IS 'One row per tuner file or database section, with its results as lists. See timings.';
COMMENT ON COLUMN stages.run IS 'The name of the run.';
COMMENT ON COLUMN stages.vendor IS 'Empty where the file does not say; so are device_type and architecture.';
COMMENT ON COLUMN stages.stage IS 'The tuner''s kernel family, such as xgemm_11.';
COMMENT ON COLUMN stages.arguments IS 'The problem size and scalars. Times compare only where these are equal.';
COMMENT ON COLUMN stages.file IS 'The file that it came from.';
COMMENT ON COLUMN stages.remarks IS 'What CLBlast''s merge script would make of that file.';
COMMENT ON COLUMN stages.parameter_names IS 'Sorted.';
COMMENT ON COLUMN stages.configurations IS 'Per result, its values in that order, separated by commas.';
COMMENT ON COLUMN stages.times_ms IS 'Per result; NULL for a failure.';
