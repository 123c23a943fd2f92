-- One row is one target of LLVM's NVPTX back end.
CREATE TABLE nvptx_features AS
SELECT *, regexp_full_match(target, 'sm_[0-9]+') AS is_base_target
FROM raw_nvptx;

COMMENT ON TABLE nvptx_features IS 'One row per LLVM NVPTX target. Join on architecture where is_base_target. Key: target.';
COMMENT ON COLUMN nvptx_features.has_fp16 IS 'Native half-precision arithmetic; found by compiling.';
COMMENT ON COLUMN nvptx_features.has_bf16 IS 'Native bfloat16 arithmetic; found by compiling.';
COMMENT ON COLUMN nvptx_features.has_f64_atomics IS 'A double-precision atomic add; found by compiling.';
COMMENT ON COLUMN nvptx_features.has_image_handles IS 'Applies only to the CUDA driver interface. Taken from LLVM''s NVPTXSubtarget.cpp of 2023, not found by compiling.';
COMMENT ON COLUMN nvptx_features.min_ptx IS 'The least PTX version that LLVM emits for it.';
COMMENT ON COLUMN nvptx_features.is_default_target IS 'Whether this LLVM picks it when none is named.';
COMMENT ON COLUMN nvptx_features.source IS 'The LLVM version that was probed.';
COMMENT ON COLUMN nvptx_features.is_base_target IS 'False for variants such as sm_90a.';
