-- One row is one parameter of one entry.
CREATE VIEW parameter_values AS
WITH pairs AS (
    SELECT * EXCLUDE (parameters), unnest(string_split(parameters, ' ')) AS pair
    FROM entries
)

SELECT
    * EXCLUDE (pair),
    split_part(pair, '=', 1) AS parameter,
    split_part(pair, '=', 2)::INTEGER AS value
FROM pairs;

COMMENT ON VIEW parameter_values IS 'One row per parameter of each entry. Key: version, kernel, precision, vendor, device_type, architecture, device, parameter.';
COMMENT ON COLUMN parameter_values.parameter IS 'Its name; see parameters.';
COMMENT ON COLUMN parameter_values.value IS 'Its value.';
