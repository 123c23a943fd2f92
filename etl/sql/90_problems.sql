-- One row is one stored source that could not be loaded or had to be renamed.
CREATE TABLE problems AS
SELECT problem FROM raw_problems;

COMMENT ON TABLE problems IS 'One row per stored source that is left out or renamed. Normally empty. Key: problem.';
COMMENT ON COLUMN problems.problem IS 'A message that names the source, the cause and what to do.';
