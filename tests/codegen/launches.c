/* Preloaded, this prints the name and work-group shape of each kernel that is launched, as in "launch Xgemm 2x2". */
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint count, const cl_event* awaited,
                              cl_event* event) {
  __typeof__(clEnqueueNDRangeKernel)* launch = dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel");
  char name[100] = "";
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  if (local) fprintf(stderr, "launch %s %zux%zu\n", name, local[0], dimensions > 1 ? local[1] : 1);
  return launch(queue, kernel, dimensions, offset, global, local, count, awaited, event);
}
