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

namespace opbridge {

// What follows the key in an entry. Code that takes a name from here cannot drift from the
// manifest.
constexpr const char* ValueOf(const char* entry) {
  return *entry == '=' ? entry + 1 : ValueOf(entry + 1);
}

}  // namespace opbridge
