// Package soak runs opbridge as a busy service would, and watches for wrong answers
// and for growth. `make soak` runs it in full, and `make soak-short` a small part.
package soak

/*
#include <malloc.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

static size_t in_use(void) {
	struct mallinfo2 info = mallinfo2();
	return info.uordblks + info.hblkhd;
}
*/
import "C"

// cHeapBytes returns what C and C++ have allocated and not freed. It shows a far
// smaller leak than resident memory does, which includes what malloc holds in reserve.
func cHeapBytes() int { return int(C.in_use()) }
