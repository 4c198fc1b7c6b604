// Stands in for libtensorflow_framework.so.2 at link time, and is never loaded. Linking against it
// records that dependency, without which TensorFlow's functions are not found where it was opened
// locally, as in Python.
//
// It also keeps the library's glibc floor at 2.17 on any build machine. The functions below got a
// new symbol version after 2.17. The linker finds them here first, without a version, so at run
// time they bind to whichever glibc TensorFlow has brought in.
#define UNVERSIONED(name)                       \
  extern "C" void stub_##name() __asm__(#name); \
  void stub_##name() {}

UNVERSIONED(dlerror)
UNVERSIONED(dlopen)
UNVERSIONED(dlsym)
UNVERSIONED(pthread_create)

UNVERSIONED(exp)
UNVERSIONED(exp2)
UNVERSIONED(exp2f)
UNVERSIONED(expf)
UNVERSIONED(fmod)
UNVERSIONED(fmodf)
UNVERSIONED(hypot)
UNVERSIONED(hypotf)
UNVERSIONED(log)
UNVERSIONED(log2)
UNVERSIONED(log2f)
UNVERSIONED(logf)
UNVERSIONED(pow)
UNVERSIONED(powf)
