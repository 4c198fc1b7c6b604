// These are the functions of guard_amd64.s, which describes them. They use only registers that
// a C caller gives up, and so name no global as an operand: the assembler would use R27 for it.

#include "go_asm.h"
#include "textflag.h"

GLOBL ·guardEntry(SB), NOPTR|RODATA, $8
DATA  ·guardEntry(SB)/8, $guarded<>(SB)

GLOBL ·systemEntry(SB), NOPTR|RODATA, $8
DATA  ·systemEntry(SB)/8, $system<>(SB)

TEXT guarded<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·guard(SB), R9
	CMP  $const_unguarded, R2
	BHS  guarded
	MOVD guardState_original(R9), R16
	JMP  (R16)

guarded:
	ADD $guardState_credit, R9, R10

charge:
	LDAXR (R10), R11
	SUBS  R2, R11, R11
	BLO   measure
	STLXR R11, (R10), R12
	CBNZW R12, charge
	MOVD  guardState_onCredit(R9), R16
	JMP   (R16)

measure:
	STP.W (R30, ZR), -16(RSP)
	ADD   $8, RSP, R3
	MOVD  guardState_measured(R9), R16
	CALL  (R16)
	LDP.P 16(RSP), (R30, R1)
	CBNZ  R1, raise
	RET

raise:
	MOVD $·guard(SB), R9
	MOVD R1, R0
	MOVD $1, R2
	MOVD $1, R3
	MOVD guardState_raise(R9), R4
	MOVD guardState_bsearch(R9), R16
	JMP  (R16)

TEXT system<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·guard(SB), R9
	MOVD R1, R0
	MOVD R2, R1
	MOVD guardState_memalign(R9), R16
	JMP  (R16)
