// Prints the parameters that CLBlast would use on the first device, a line for each kernel and precision given.
// Built with -DAPPLY_CPP or -DAPPLY_C, it first calls the generated function, and exits with 1 if that fails.
#include <clblast.h>

#include <cstdio>
#include <cstdlib>
#include <map>

clblast::StatusCode OverrideTuning(cl_device_id);
extern "C" int override_tuning(cl_device_id);

int main(int count, char** arguments) {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, nullptr)) return 8;
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr)) return 9;
  int status = 0;
#if defined(APPLY_CPP)
  status = static_cast<int>(OverrideTuning(device));
#elif defined(APPLY_C)
  status = override_tuning(device);
#endif
  if (!getenv("WITHOUT_CONTEXT")) clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  if (getenv("OWN_OVERRIDE")) {
    clblast::OverrideParameters(device, "Xdot", clblast::Precision::kSingle, {{"WGS1", 2}, {"WGS2", 2}});
    clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  }
  for (int i = 1; i + 1 < count; i += 2) {
    std::unordered_map<std::string, size_t> parameters;
    const auto precision = static_cast<clblast::Precision>(atoi(arguments[i + 1]));
    clblast::RetrieveParameters(device, arguments[i], precision, parameters);
    for (auto& pair : std::map<std::string, size_t>(parameters.begin(), parameters.end())) {
      printf("%s=%zu ", pair.first.c_str(), pair.second);
    }
    printf("\n");
  }
  return status ? 1 : 0;
}
