//go:build !windows

#include "textflag.h"

// A step shorter than a cache line is harmless, and macOS traps reading their size from CTR_EL0.
#define STEP 32
#define INNER_SHAREABLE $11
#define FULL_SYSTEM $15
#define IC_IVAU_R0 WORD $0xd50b7520

TEXT ·syncLines(SB), NOSPLIT, $0-16
	MOVD start+0(FP), R0
	MOVD bytes+8(FP), R1
	ADD  R0, R1
	MOVD R0, R2

clean:
	DC   CVAU, R2
	ADD  $STEP, R2
	CMP  R1, R2
	BLO  clean
	DSB  INNER_SHAREABLE

invalidate:
	IC_IVAU_R0
	ADD  $STEP, R0
	CMP  R1, R0
	BLO  invalidate
	DSB  INNER_SHAREABLE
	ISB  FULL_SYSTEM
	RET
