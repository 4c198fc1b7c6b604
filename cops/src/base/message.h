// Error messages, formatted without the C++ runtime.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/shape.h"

namespace opbridge {

// The format with each {} replaced by the next argument: an integer as 5, a real number as
// printf's %g, a Shape as [2 3 4], or a C string. Text past the capacity is cut.
class Message {
 public:
  template <class... Args>
  explicit Message(const char* format, const Args&... args) {
    ((format = AppendUpToHole(format), Append(args)), ...);
    Append(format);
  }

  const char* c_str() const { return text_; }

 private:
  const char* AppendUpToHole(const char* format);
  void Append(const char* text, size_t size);
  void Append(const char* text);
  void Append(int64_t value);
  void Append(int value) { Append(int64_t{value}); }
  void Append(double value);
  void Append(const Shape& shape);

  char text_[2048];
  size_t size_ = 0;
};

}  // namespace opbridge
