-- One row is one entry that has enough peers for a score. etl/scoring.py works it out.
CREATE VIEW outlier_scores AS FROM internal.scores;

COMMENT ON VIEW outlier_scores IS 'One row per entry with at least four peers, in every version but a history''s commits. Key: version, kernel, precision, vendor, device_type, architecture, device.';
COMMENT ON COLUMN outlier_scores.score IS 'How many doublings it lies beyond its peers, as on the Outliers page. Unusual is not slow.';
COMMENT ON COLUMN outlier_scores.parameter IS 'What stands out most; NULL where the score is 0.';
COMMENT ON COLUMN outlier_scores.against IS 'The group that its peers come from: architecture, vendor or global.';
COMMENT ON COLUMN outlier_scores.peers IS 'How many they are.';
COMMENT ON COLUMN outlier_scores.is_outlier IS 'Whether the score is 3 or more, which is the normal sensitivity.';
