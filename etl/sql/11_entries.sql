-- One row is one line of one table in one version.
CREATE TABLE entries AS
SELECT
    source AS version,
    kernel,
    precision,
    vendor,
    device_type,
    architecture,
    device,
    parameters,
    CASE
        WHEN device != 'default' THEN 'device'
        WHEN architecture != 'default' THEN 'architecture'
        WHEN vendor != 'default' THEN 'vendor'
        ELSE 'global'
    END AS level,
    device = 'default' AS is_default
FROM raw_version;

COMMENT ON TABLE entries IS 'One row per version, kernel, precision and device or default. Key: version, kernel, precision, vendor, device_type, architecture, device.';
COMMENT ON COLUMN entries.version IS 'A CLBlast release or commit, such as 1.7.0. The table "versions" describes each.';
COMMENT ON COLUMN entries.kernel IS 'As CLBlast spells it: Xgemm, GemmRoutine.';
COMMENT ON COLUMN entries.precision IS '16, 32, 64, 3232 (complex single) or 6464 (complex double).';
COMMENT ON COLUMN entries.vendor IS 'The device''s vendor, such as NVIDIA, or "default" for the global default.';
COMMENT ON COLUMN entries.device_type IS 'GPU, CPU, accelerator, or "default" for the global default.';
COMMENT ON COLUMN entries.architecture IS '"default" where the driver reports none, and for a vendor''s default.';
COMMENT ON COLUMN entries.device IS 'The device''s name, cut to 50 characters; "default" for a default. Two devices can have the same name.';
COMMENT ON COLUMN entries.parameters IS 'NAME=value pairs, sorted by name.';
COMMENT ON COLUMN entries.level IS 'device for a device''s entry. For a default, what it covers: architecture, vendor or global.';
COMMENT ON COLUMN entries.is_default IS 'Whether it is a default, which CLBlast uses for devices without an entry.';
