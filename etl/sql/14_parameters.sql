-- One row is one parameter of one kernel that Tunescope has a description for.
CREATE TABLE parameters AS
SELECT kernel, purpose AS kernel_purpose, parameter, meaning, is_switch
FROM raw_parameters;

COMMENT ON TABLE parameters IS 'One row per known kernel and parameter. Key: kernel, parameter.';
COMMENT ON COLUMN parameters.kernel IS 'As in entries.';
COMMENT ON COLUMN parameters.kernel_purpose IS 'What the kernel does.';
COMMENT ON COLUMN parameters.parameter IS 'Its name. Some names mean different things in different kernels.';
COMMENT ON COLUMN parameters.meaning IS 'What it sets.';
COMMENT ON COLUMN parameters.is_switch IS 'Whether it is an on/off switch (0 or 1) rather than a size.';
