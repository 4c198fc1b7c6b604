// The manifest: NUL-terminated key=value strings in an ELF section, which tell the loader what a
// library holds without opening it.
#pragma once

#if __has_attribute(retain)
#define OPBRIDGE_KEEP_IN(name) __attribute__((section(name), used, retain))
#else
#define OPBRIDGE_KEEP_IN(name) __attribute__((section(name), used))
#endif

#define OPBRIDGE_MANIFEST(variable, entry) \
  OPBRIDGE_KEEP_IN(".opbridge") static constexpr char variable[] = entry
