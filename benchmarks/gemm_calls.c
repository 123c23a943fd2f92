/* Makes single-precision GEMM calls on the first OpenCL device, and times them by its own clock.
 *
 * Each line of standard input is a call, `row TN 64 64 64`, or an override, `override Xgemm KWG=32 KWI=2 ...`.
 * For each call it prints the median milliseconds of as many repeats as its argument says.
 * It declares what it needs itself, so that it builds on a machine without OpenCL's headers.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef void* Handle;
int clGetPlatformIDs(unsigned, Handle*, unsigned*), clGetDeviceIDs(Handle, uint64_t, unsigned, Handle*, unsigned*);
int clFinish(Handle), clReleaseMemObject(Handle);
Handle clCreateContext(void*, unsigned, Handle*, void*, void*, int*), clCreateCommandQueue(Handle, Handle, uint64_t, int*);
Handle clCreateBuffer(Handle, uint64_t, size_t, void*, int*);
int CLBlastOverrideParameters(Handle, const char*, int, size_t, char**, size_t*);
int CLBlastSgemm(int, int, int, size_t, size_t, size_t, float, Handle, size_t, size_t, Handle, size_t, size_t, float,
                 Handle, size_t, size_t, Handle*, Handle*);

static Handle device, context, queue;

static double now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static int ascending(const void* one, const void* other) {
  return (*(double*)one > *(double*)other) - (*(double*)one < *(double*)other);
}

static Handle matrix(size_t count) {
  float* values = malloc(count * sizeof *values);
  for (size_t i = 0; i < count; ++i) values[i] = (float)(i % 3) - 1;
  Handle buffer = clCreateBuffer(context, 1 << 5 /* copy the host's memory */, count * sizeof *values, values, NULL);
  free(values);
  return buffer;
}

static void override(char* words) {
  char *kernel = strtok(words, " "), *names[16];
  size_t values[16], count = 0;
  while (count < 16 && (names[count] = strtok(NULL, "=\n"))) values[count++] = atol(strtok(NULL, " \n"));
  if (CLBlastOverrideParameters(device, kernel, 32, count, names, values)) exit(1);
}

static double median_ms(int is_row_major, const char* transposes, size_t m, size_t n, size_t k, int repeats) {
  const int transposes_a = transposes[0] == 'T', transposes_b = transposes[1] == 'T';
  const size_t a_ld = is_row_major != transposes_a ? k : m, b_ld = is_row_major != transposes_b ? n : k;
  Handle a = matrix(m * k), b = matrix(k * n), c = matrix(m * n);
  double* times = malloc((repeats + 1) * sizeof *times);
  for (int repeat = 0; repeat <= repeats; ++repeat) { /* the first one compiles, and does not count */
    const double start = now_ms();
    if (CLBlastSgemm(is_row_major ? 101 : 102, 111 + transposes_a, 111 + transposes_b, m, n, k, 1, a, 0, a_ld, b, 0, b_ld,
                     0, c, 0, is_row_major ? n : m, &queue, NULL) || clFinish(queue)) {
      exit(1);
    }
    times[repeat] = now_ms() - start;
  }
  qsort(times + 1, repeats, sizeof *times, ascending);
  const double median = times[1 + repeats / 2];
  clReleaseMemObject(a), clReleaseMemObject(b), clReleaseMemObject(c), free(times);
  return median;
}

int main(int count, char** arguments) {
  char line[1024], layout[16], transposes[16];
  size_t m, n, k;
  Handle platform;
  if (count != 2 || clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, 0xFFFFFFFF, 1, &device, NULL)) return 1;
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  while (fgets(line, sizeof line, stdin)) {
    if (strncmp(line, "override ", 9) == 0) override(line + 9);
    else if (sscanf(line, "%15s %15s %zu %zu %zu", layout, transposes, &m, &n, &k) != 5) return 1;
    else printf("%.6f\n", median_ms(strcmp(layout, "row") == 0, transposes, m, n, k, atoi(arguments[1])));
  }
  return 0;
}
