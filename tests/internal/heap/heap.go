// Package heap measures the C heap.
package heap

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

// InUse returns the bytes that C and C++ have allocated and not freed. It shows a far
// smaller leak than resident memory does, which includes what malloc holds in reserve.
func InUse() int { return int(C.in_use()) }
