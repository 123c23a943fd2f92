// CLBlast asks for the binary of each program, to keep for other contexts. PoCL then compiles every kernel in it,
// not just those that run, which takes most of a test's time. Preloaded, this answers with one empty byte.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

cl_int clGetProgramInfo(cl_program, cl_program_info question, size_t, void* answer, size_t*) {
  switch (question) {
    case CL_PROGRAM_NUM_DEVICES:
      *static_cast<cl_uint*>(answer) = 1;
      return CL_SUCCESS;
    case CL_PROGRAM_BINARY_SIZES:
      *static_cast<size_t*>(answer) = 1;
      return CL_SUCCESS;
    case CL_PROGRAM_BINARIES:
      return CL_SUCCESS;
    default:
      return CL_INVALID_VALUE;
  }
}
