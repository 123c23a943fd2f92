-- One row is one device's part of one run.
CREATE VIEW runs AS
SELECT
    run,
    vendor,
    device_type,
    architecture,
    device,
    count(*)::INTEGER AS stages,
    string_agg(DISTINCT driver, '; ' ORDER BY driver) AS driver,
    string_agg(DISTINCT library_version, '; ' ORDER BY library_version) AS library_version,
    min(try_cast(date AS DATE)) AS date
FROM internal.known_stages
GROUP BY ALL;

COMMENT ON VIEW runs IS 'One row per run and device that it timed. Key: run, vendor, device_type, architecture, device.';
COMMENT ON COLUMN runs.stages IS 'How many stages it has.';
COMMENT ON COLUMN runs.driver IS 'The version of the OpenCL platform or driver; NULL if no file gives it.';
COMMENT ON COLUMN runs.library_version IS 'The version of CLBlast; NULL if no file gives it.';
COMMENT ON COLUMN runs.date IS 'The day on which the run began; NULL if no file gives it.';
