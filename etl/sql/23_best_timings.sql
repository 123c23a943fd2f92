-- One row is the fastest configuration that one run found for one device, table and problem.
CREATE VIEW best_timings AS
WITH least_times AS (
    SELECT *, list_min(list_filter(times_ms, lambda result: result > 0)) AS time_ms
    FROM stages
    WHERE kernel != 'GemmRoutine' OR method IS NOT NULL
),

-- Take the fastest result among all stages that tune the same parameters.
parts AS (
    SELECT
        run, vendor, device_type, architecture, device, kernel, precision, arguments,
        problem, m, n, k, layout, transpose, parameter_names,
        min(time_ms) AS best_ms,
        arg_min(configurations[list_position(times_ms, time_ms)], (time_ms, stage_number)) AS configuration
    FROM least_times
    WHERE time_ms IS NOT NULL
    GROUP BY ALL
),

-- Parts that tune different parameters, such as Xdot's two stages, are joined and their times added. Parts that share a
-- parameter stay separate rows.
joinable AS (
    SELECT
        * EXCLUDE (configuration, parameter_names),
        list_zip(parameter_names, string_split(configuration, ',')) AS pairs,
        flatten(list(parameter_names) OVER measurement) AS all_names,
        CASE WHEN list_unique(all_names) < len(all_names) THEN parameter_names END AS apart_by
    FROM parts
    WINDOW measurement AS (PARTITION BY run, vendor, device_type, architecture, device, kernel, precision, arguments)
),

measurements AS (
    SELECT
        * EXCLUDE (pairs, all_names, best_ms),
        round(sum(best_ms), 9) AS best_ms,
        list_sort(flatten(list(pairs))) AS pairs
    FROM joinable
    GROUP BY ALL
)

SELECT
    * EXCLUDE (pairs, apart_by),
    array_to_string(list_transform(pairs, lambda pair: pair[1] || '=' || pair[2]), ' ') AS best_parameters,
    list_transform(pairs, lambda pair: pair[1]) AS parameter_names
FROM measurements;

COMMENT ON VIEW best_timings IS 'One row per run, device, table and problem, with its fastest configuration; the other columns are those of stages. Key: run, vendor, device_type, architecture, device, kernel, precision, arguments, parameter_names.';
COMMENT ON COLUMN best_timings.best_ms IS 'The shortest time above 0; for Xdot, the sum of its two stages. A tuner''s GemmRoutine has no times, and so no row.';
COMMENT ON COLUMN best_timings.best_parameters IS 'NAME=value pairs, as in entries.';
COMMENT ON COLUMN best_timings.parameter_names IS 'Distinguishes the rows if one run timed two revisions of a kernel with different parameters.';
