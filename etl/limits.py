"""Every limit on input, in one place."""

MB = 1000 * 1000

UPLOAD_BYTES = 200 * MB
UPLOAD_RUNS = 100
UPLOAD_STAGES = 50_000
UPLOAD_STAGES_OF_A_TABLE = 200
UNPACKED_BYTES = 1000 * MB
UNPACKED_FILES = 10_000
ARCHIVE_DEPTH = 3
TABLE_FILE_BYTES = 100 * MB
TEXT_BYTES = 50 * MB
TAG_FILE_BYTES = 2 * MB
PARAMETER_VALUE = 2**31 - 1
NAME_CHARACTERS = 100
# Also of a vendor, a device type and an architecture.
DEVICE_NAME_CHARACTERS = 200
REPORTED_DEVICES = 1000

QUERY_CHARACTERS = 20_000
QUERY_SECONDS = 10
QUERY_MEMORY_BYTES = 1000 * MB
QUERY_ROWS = 200_000
QUERY_RESULT_BYTES = 100 * MB
QUERIES_AT_ONCE = 2
QUERY_WAIT_SECONDS = 30

# Reading what a dashboard's visitor gives: a patch or a report, and an upload of timings.
TEXT_SECONDS = 30
TEXT_MEMORY_BYTES = 1000 * MB
UPLOAD_SECONDS = 120
UPLOAD_MEMORY_BYTES = 2000 * MB
READ_RESULT_BYTES = 400 * MB
# A read is quick until it has used this much processor time or memory. Quick and long reads have their own places.
QUICK_SECONDS = 2
QUICK_MEMORY_BYTES = 500 * MB
QUICK_READS_AT_ONCE = 2
LONG_READS_AT_ONCE = 2
READ_WAIT_SECONDS = 60

# All that a dashboard's visitors keep, together. The last part of it is reserved for those who keep little.
KEPT_BYTES = 1000 * MB
KEPT_RESERVE_BYTES = 200 * MB
KEPT_LITTLE_BYTES = 5 * MB
