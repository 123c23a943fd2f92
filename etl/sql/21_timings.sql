-- One row is one measured configuration in one stage.
CREATE VIEW timings AS
WITH results AS (
    SELECT
        * EXCLUDE (file, remarks, configurations, times_ms),
        string_split(unnest(configurations), ',') AS parameter_values,
        unnest(times_ms) AS result
    FROM stages
)

SELECT
    * EXCLUDE (parameter_names, parameter_values, result),
    array_to_string(list_transform(parameter_names, lambda name, i: name || '=' || parameter_values[i]), ' ') AS parameters,
    CASE WHEN kernel != 'GemmRoutine' THEN result END AS time_ms,
    CASE WHEN kernel = 'GemmRoutine' THEN result END AS score
FROM results;

COMMENT ON VIEW timings IS 'One row per measured configuration. The other columns are those of stages.';
COMMENT ON COLUMN timings.parameters IS 'Spelled as in entries. An Xdot stage has only its half.';
COMMENT ON COLUMN timings.time_ms IS 'NULL for a failure and for GemmRoutine. 0 is below the resolution, and no winner.';
COMMENT ON COLUMN timings.score IS 'What GemmRoutine has in place of a time; lower is better.';
