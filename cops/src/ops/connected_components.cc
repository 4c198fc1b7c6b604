// Union-find over runs of equal pixels. A pixel's id is 1 + its flat index. The output doubles as
// the forest: until an image is done, a pixel holds the id of an earlier one in its region, or its
// own.
#include "base/pixels.h"
#include "math/scalar.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

// Pixels are compared a word at a time, and all the rest works on one bit for each.
constexpr int kWord = 64;

// Packs bytes that are 0 or 1.
uint64_t Bits(const uint8_t (&flags)[kWord]) {
  uint64_t bits = 0;
  for (int i = 0; i < kWord; i += 8) {
    uint64_t eight;
    memcpy(&eight, flags + i, sizeof eight);
    bits |= (eight * 0x0102040810204080 >> 56) << i;
  }
  return bits;
}

template <class T>
bool IsForeground(const T& pixel) {
  return Widen(pixel) != 0;
}
bool IsForeground(const String& pixel) { return pixel.size() != 0; }

template <class T>
bool Same(const T& a, const T& b) {
  return Widen(a) == Widen(b);
}
bool Same(const String& a, const String& b) { return a == b; }

// These two give a bit for each of count <= kWord pixels, and are all that depends on their type.
template <class T>
uint64_t ForegroundBits(const void* image, int64_t at, int64_t count) {
  const T* pixels = static_cast<const T*>(image) + at;
  uint8_t flags[kWord] = {};
  for (int64_t i = 0; i < count; ++i) flags[i] = IsForeground(pixels[i]);
  return Bits(flags);
}

template <class T>
uint64_t SameBits(const void* image, int64_t at, int64_t back, int64_t count) {
  const T* pixels = static_cast<const T*>(image) + at;
  uint8_t flags[kWord] = {};
  for (int64_t i = 0; i < count; ++i) flags[i] = Same(pixels[i], pixels[i - back]);
  return Bits(flags);
}

struct Images {
  const void* data;
  int64_t height, width;
  uint64_t (*foreground)(const void* image, int64_t at, int64_t count);
  uint64_t (*same)(const void* image, int64_t at, int64_t back, int64_t count);
};

int64_t Root(int64_t* ids, int64_t id) {
  while (ids[id - 1] != id) {
    ids[id - 1] = ids[ids[id - 1] - 1];  // halves the path
    id = ids[id - 1];
  }
  return id;
}

void Join(int64_t* ids, int64_t a, int64_t b) {
  a = Root(ids, a), b = Root(ids, b);
  ids[Max(a, b) - 1] = Min(a, b);
}

// Points each pixel of the row at `start` to the first of its run, and joins the runs to those
// above.
void LinkRow(const Images& images, int64_t start, bool top, int64_t* ids) {
  int64_t run = 0;
  for (int64_t x = 0; x < images.width; x += kWord) {
    const int64_t at = start + x, count = Min<int64_t>(kWord, images.width - x);
    const uint64_t foreground = images.foreground(images.data, at, count);
    if (foreground == 0) {
      memset(ids + at, 0, count * sizeof *ids);
      continue;
    }
    const int first = x == 0;  // the first column has nothing on its left
    const uint64_t left = foreground & images.same(images.data, at + first, 1, count - first)
                                           << first;
    if (~left == 0) {
      for (int i = 0; i < kWord; ++i) ids[at + i] = run;
    } else {
      // Masks, since noise would defeat the branch predictor.
      for (int64_t i = 0; i < count; ++i) {
        const int64_t own = (at + i + 1) & -static_cast<int64_t>(foreground >> i & 1);
        const int64_t continues = -static_cast<int64_t>(left >> i & 1);
        ids[at + i] = run = (run & continues) | (own & ~continues);
      }
    }
    if (top) continue;
    const uint64_t up = foreground & images.same(images.data, at, images.width, count);
    // Two runs need joining only where they first touch.
    for (uint64_t touch = up & ~(left & up << 1); touch != 0; touch &= touch - 1) {
      const int64_t pixel = at + __builtin_ctzll(touch);
      Join(ids, ids[pixel], ids[pixel - images.width]);
    }
  }
}

void Label(const Images& images, int64_t image, int64_t* ids) {
  const int64_t area = images.height * images.width, start = image * area;
  for (int64_t y = 0; y < images.height; ++y)
    LinkRow(images, start + y * images.width, y == 0, ids);
  // What a pixel points to is earlier, and so is final already. The background reads itself.
  for (int64_t i = start; i < start + area; ++i) {
    const uint64_t parent = ids[i] - 1;
    ids[i] = ids[Min<uint64_t>(parent, i)];
  }
}

// Like is a type that compares as T does, which saves compiling a copy for T.
template <class T, class Like>
struct ConnectedComponentsKernel {
  void Compute(Context& context) const {
    const auto image = context.Input<T>(0);
    if (!CheckPixels(context, "image", image.shape, 3)) return;
    const auto ids = context.Output<int64_t>(0, image.shape);
    if (!context.ok() || ids.size() == 0) return;

    const Images images = {image.data, ids.shape[1], ids.shape[2], ForegroundBits<Like>,
                           SameBits<Like>};
    ParallelFor(ids.shape[0], 2.0 * images.height * images.width, [&](int64_t begin, int64_t end) {
      for (int64_t n = begin; n < end; ++n) Label(images, n, ids.data);
    });
  }
};

#define COMPONENTS_KERNEL(T, Like)                                                         \
  OPBRIDGE_KERNEL("Addons>ImageConnectedComponents", (ConnectedComponentsKernel<T, Like>), \
                  Type<T>("dtype"))

COMPONENTS_KERNEL(bool, uint8_t);
COMPONENTS_KERNEL(int8_t, uint8_t);
COMPONENTS_KERNEL(uint8_t, uint8_t);
COMPONENTS_KERNEL(int16_t, uint16_t);
COMPONENTS_KERNEL(uint16_t, uint16_t);
COMPONENTS_KERNEL(int32_t, int32_t);
COMPONENTS_KERNEL(int64_t, int64_t);
COMPONENTS_KERNEL(Half, Half);
COMPONENTS_KERNEL(BFloat16, BFloat16);
COMPONENTS_KERNEL(float, float);
COMPONENTS_KERNEL(double, double);
COMPONENTS_KERNEL(String, String);

}  // namespace
}  // namespace opbridge
