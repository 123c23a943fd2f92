-- One row is one entry that has enough peers for a score. etl/scoring.py computes the score.
CREATE VIEW outlier_scores AS FROM internal.scores;

COMMENT ON VIEW outlier_scores IS 'One row per entry with at least four peers (other devices to compare with). Versions of the kind commit are left out. Key: version, kernel, precision, vendor, device_type, architecture, device.';
COMMENT ON COLUMN outlier_scores.score IS 'How far it is from its peers, in factors of two, as on the Outliers page. An unusual entry need not be slow.';
COMMENT ON COLUMN outlier_scores.parameter IS 'The parameter that stands out most; NULL if the score is 0.';
COMMENT ON COLUMN outlier_scores.against IS 'The group that its peers come from: architecture, vendor or global.';
COMMENT ON COLUMN outlier_scores.peers IS 'The number of peers.';
COMMENT ON COLUMN outlier_scores.is_outlier IS 'Whether the score is 3 or more, which is the normal sensitivity.';
