-- One row is one device in one version.
CREATE VIEW devices AS
SELECT version, vendor, device_type, architecture, device, count(*)::INTEGER AS entries
FROM entries
WHERE NOT is_default
GROUP BY ALL;

COMMENT ON VIEW devices IS 'One row per version and device: vendor, device type, architecture and name together. Key: version, vendor, device_type, architecture, device.';
COMMENT ON COLUMN devices.entries IS 'How many tables list it.';
