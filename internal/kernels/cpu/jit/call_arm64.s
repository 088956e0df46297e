#include "textflag.h"

// The stack check that this function gets for not being NOSPLIT is its preemption point.
TEXT ·Call(SB), 0, $0-16
	MOVD e_code+0(FP), R1
	MOVD args+8(FP), R0
	CALL (R1)
	RET

TEXT ·Pause(SB), NOSPLIT, $0-0
	YIELD
	RET
