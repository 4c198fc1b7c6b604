// guarded takes the place of AllocateRaw in TensorFlow's allocator. Like relay, it follows the C
// calling convention, runs with no goroutine, and would be C if it could.
//
//	void *guarded(Allocator *a, size_t alignment, size_t bytes) {
//		if (bytes < unguarded) return guard.original(a, alignment, bytes);
//		if (bytes <= guard.credit) {
//			atomically: guard.credit -= bytes;
//			return guard.onCredit(a, alignment, bytes);
//		}
//		_Unwind_Exception *exception = NULL;
//		void *block = guard.measured(a, alignment, bytes, &exception);
//		if (!exception) return block;
//		return bsearch(exception, exception, 1, 1, _Unwind_RaiseException);
//	}
//
// The last line raises the exception, and returns NULL if nothing catches it; see onednn.go. The
// unwinder cannot pass a frame of ours, so we jump to a function that has one that it can pass.
// bsearch calls its last argument once, gets an error code, and so finds nothing.
//
//	void *system(Allocator *a, size_t alignment, size_t bytes) { return memalign(alignment, bytes); }

#include "go_asm.h"
#include "textflag.h"

GLOBL ·guardEntry(SB), NOPTR|RODATA, $8
DATA  ·guardEntry(SB)/8, $guarded<>(SB)

GLOBL ·systemEntry(SB), NOPTR|RODATA, $8
DATA  ·systemEntry(SB)/8, $system<>(SB)

TEXT guarded<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ ·guard(SB), R8
	CMPQ DX, $const_unguarded
	JCC  charge
	MOVQ guardState_original(R8), AX
	JMP  AX

charge:
	MOVQ guardState_credit(R8), AX
	MOVQ AX, CX
	SUBQ DX, CX
	JCS  measure
	LOCK
	CMPXCHGQ CX, guardState_credit(R8)
	JNE  charge
	MOVQ guardState_onCredit(R8), AX
	JMP  AX

measure:
	PUSHQ $0
	MOVQ  SP, CX
	MOVQ  guardState_measured(R8), AX
	CALL  AX
	POPQ  DI
	TESTQ DI, DI
	JNZ   raise
	RET

raise:
	LEAQ ·guard(SB), AX
	MOVQ DI, SI
	MOVQ $1, DX
	MOVQ $1, CX
	MOVQ guardState_raise(AX), R8
	MOVQ guardState_bsearch(AX), AX
	JMP  AX

TEXT system<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ ·guard(SB), R8
	MOVQ SI, DI
	MOVQ DX, SI
	MOVQ guardState_memalign(R8), AX
	JMP  AX
