-- What the documented relations are made from. etl/streams.py says why two of these are streams.
CREATE SCHEMA internal;

CREATE VIEW internal.stored_stages AS FROM streamed_stages;
CREATE VIEW internal.scores AS FROM streamed_scores;

-- A run's results are in its file in the store, or else in known_stages.
CREATE TABLE internal.runs AS
SELECT
    name AS run,
    sequence,
    nullif(stored_in, '') AS stored_in,
    -- Older releases marked this only here, and not in the remarks of the stages.
    coalesce((details ->> 'unfinished')::BOOLEAN, false) AS is_unfinished
FROM raw_sources
WHERE kind = 'run';

-- Every stage of every run. Where the results are in the store, their columns are NULL here.
CREATE TABLE internal.known_stages AS FROM raw_stages;
