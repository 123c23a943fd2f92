-- One row is one of TVM's tags for an NVIDIA GPU, from the last source that has it.
CREATE TABLE tvm_tags AS
SELECT tag, target, architecture, max_threads, shared_bytes, registers, source
FROM raw_tags
JOIN raw_sources ON raw_sources.name = raw_tags.source
QUALIFY row_number() OVER (PARTITION BY tag ORDER BY sequence DESC) = 1
ORDER BY tag;

COMMENT ON TABLE tvm_tags IS 'One row per TVM tag of an NVIDIA GPU. An added tag file overrides what ships. Key: tag.';
COMMENT ON COLUMN tvm_tags.tag IS 'Such as nvidia/rtx-a6000.';
COMMENT ON COLUMN tvm_tags.target IS 'As TVM spells it: sm_90a.';
COMMENT ON COLUMN tvm_tags.architecture IS 'As CLBlast spells it: SM9.0.';
COMMENT ON COLUMN tvm_tags.max_threads IS 'The most threads per block. OpenCL calls a block a work-group.';
COMMENT ON COLUMN tvm_tags.shared_bytes IS 'The shared memory per block, which OpenCL calls local memory.';
COMMENT ON COLUMN tvm_tags.registers IS 'The number of registers per block.';
COMMENT ON COLUMN tvm_tags.source IS 'The package version, or the name that the file was added under.';
