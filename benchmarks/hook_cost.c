/* Prints the nanoseconds that one 256x256x256 GEMM call takes. It is linked with idle_clblast.c. */
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>
#include <time.h>

int main(void) {
  enum { CALLS = 2000000, SIDE = 256 };
  cl_platform_id platform;
  cl_device_id device;
  struct timespec start, end;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
  cl_command_queue queue = clCreateCommandQueue(clCreateContext(NULL, 1, &device, NULL, NULL, NULL), device, 0, NULL);
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  for (int call = 0; call < CALLS; ++call) {
    CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, SIDE, SIDE, SIDE, 1, NULL, 0, SIDE, NULL,
                 0, SIDE, 0, NULL, 0, SIDE, &queue, NULL);
  }
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
  printf("%.0f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / CALLS);
  return 0;
}
