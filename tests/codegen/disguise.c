/* Preloaded, this makes a device answer as another one. ANSWER_4038=text answers the query 0x4038, and so on. */
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_int answer_with(const void* value, size_t length, size_t size, void* answer, size_t* answer_size) {
  if (answer_size) *answer_size = length;
  if (answer && size < length) return CL_INVALID_VALUE;
  if (answer) memcpy(answer, value, length);
  return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info question, size_t size, void* answer, size_t* answer_size) {
  char variable[32];
  snprintf(variable, sizeof variable, "ANSWER_%X", question);
  const char* text = getenv(variable);
  if (!text) {
    __typeof__(clGetDeviceInfo)* ask_driver = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    /* Python's modules keep their loaders out of the global scope. Any loader will do for this query. */
    if (!ask_driver) ask_driver = dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), "clGetDeviceInfo");
    return ask_driver(device, question, size, answer, answer_size);
  }
  const cl_device_type type = atoi(text);
  const cl_uint number = atoi(text);
  if (question == CL_DEVICE_TYPE) return answer_with(&type, sizeof type, size, answer, answer_size);
  if (question == 0x4000 || question == 0x4001) return answer_with(&number, sizeof number, size, answer, answer_size);
  return answer_with(text, strlen(text) + 1, size, answer, answer_size);
}
