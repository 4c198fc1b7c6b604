#include "base/message.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

namespace opbridge {

const char* Message::AppendUpToHole(const char* format) {
  const char* hole = strstr(format, "{}");
  const size_t size = hole ? hole - format : strlen(format);
  Append(format, size);
  return hole ? hole + 2 : format + size;
}

void Message::Append(const char* text, size_t size) {
  const size_t room = sizeof text_ - 1 - size_;
  if (size > room) size = room;
  memcpy(text_ + size_, text, size);
  size_ += size;
  text_[size_] = '\0';
}

void Message::Append(const char* text) { Append(text, strlen(text)); }

void Message::Append(int64_t value) {
  char digits[32];
  Append(digits, snprintf(digits, sizeof digits, "%" PRId64, value));
}

void Message::Append(double value) {
  char digits[32];
  Append(digits, snprintf(digits, sizeof digits, "%g", value));
}

void Message::Append(const Shape& shape) {
  Append("[");
  for (int i = 0; i < shape.rank(); ++i) {
    if (i > 0) Append(" ");
    Append(shape[i]);
  }
  Append("]");
}

}  // namespace opbridge
