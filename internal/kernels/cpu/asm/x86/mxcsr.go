package x86

// Both values have every exception flag raised already, since raising one stalls some cores.
const (
	defaultMXCSR  = 0x1FBF                      // as Go's ABI fixes it
	flushingMXCSR = defaultMXCSR | 1<<15 | 1<<6 // FTZ and DAZ
)

var ldmxcsr = define(noPrefix, x0F, 0xAE, noEVEX).withDigit(2)

func (a *assembler) FlushSubnormals() {
	a.setMXCSR(flushingMXCSR)
	a.flushes = true
}

func (a *assembler) setMXCSR(value uint32) {
	a.emit(&instruction{op: ldmxcsr, width: xmm, reg: ldmxcsr.digit, rm: a.mem(a.Const(value))})
}
