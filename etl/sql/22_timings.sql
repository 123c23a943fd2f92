-- One row is one measured configuration in one stage.
CREATE VIEW timings AS
WITH results AS (
    SELECT
        * EXCLUDE (file, remarks, configurations, times_ms, spreads, failures),
        unnest(configurations) AS configuration,
        unnest(times_ms) AS result,
        unnest(spreads) AS spread,
        unnest(failures) AS failure,
        generate_subscripts(times_ms, 1)::INTEGER AS result_number
    FROM stages
)

SELECT
    run,
    vendor,
    device_type,
    architecture,
    device,
    kernel,
    precision,
    stage,
    arguments,
    array_to_string(
        list_transform(string_split(configuration, ','), lambda value, i: parameter_names[i] || '=' || value), ' '
    ) AS parameters,
    CASE WHEN kernel != 'GemmRoutine' OR method IS NOT NULL THEN result END AS time_ms,
    CASE WHEN kernel = 'GemmRoutine' AND method IS NULL THEN result END AS score,
    problem,
    m,
    n,
    k,
    layout,
    transpose,
    spread,
    failure,
    stage_number,
    result_number
FROM results;

COMMENT ON VIEW timings IS 'One row per measured configuration; the other columns are those of stages. Key: run, stage_number, result_number.';
COMMENT ON COLUMN timings.parameters IS 'NAME=value pairs, as in entries. Each of Xdot''s two stages has only one of its two parameters.';
COMMENT ON COLUMN timings.time_ms IS 'NULL for a failure and for a tuner''s GemmRoutine. 0 means too short to measure, and never counts as the best time.';
COMMENT ON COLUMN timings.score IS 'The GemmRoutine tuner reports this score instead of a time; lower is better.';
COMMENT ON COLUMN timings.spread IS '(slowest - fastest) / median over its repeats; NULL where the file does not say.';
COMMENT ON COLUMN timings.failure IS 'Why it failed; NULL if it did not, or the file does not say.';
COMMENT ON COLUMN timings.result_number IS 'Its position in the stage, from 1.';
