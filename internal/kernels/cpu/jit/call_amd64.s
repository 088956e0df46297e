#include "textflag.h"

// The stack check that this function gets for not being NOSPLIT is its preemption point.
// Its ABI wrapper restores R14 and X15.
TEXT ·Call(SB), 0, $0-16
	MOVQ e_code+0(FP), AX
	MOVQ args+8(FP), R13
	CALL AX
	RET

TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET
