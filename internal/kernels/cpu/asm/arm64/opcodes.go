package arm64

// opcode is an instruction, or some of its fields.
type opcode uint32

// Instructions on 64-bit general registers.
const (
	addImmediate  opcode = 0x91000000
	subImmediate  opcode = 0xD1000000
	subsImmediate opcode = 0xF1000000
	addRegister   opcode = 0x8B000000
	adr           opcode = 0x10000000
	movn          opcode = 0x92800000
	movz          opcode = 0xD2800000
	movk          opcode = 0xF2800000
	b             opcode = 0x14000000
	beq           opcode = 0x54000000
	bne           opcode = 0x54000001
	ret           opcode = 0xD65F03C0
)

// Accesses that involve no vector.
var (
	ldr   = access{0xF8400000, doubleSize}
	ldrsw = access{0xB8800000, wordSize}
	prfm  = access{0xF8800000, doubleSize} // pldl1keep
)

// Loads and stores of vectors.
const (
	ldur opcode = 0x3C400000
	stur opcode = 0x3C000000
	ldp  opcode = 0xAD400000
	stp  opcode = 0xAD000000
	ld1  opcode = 0x0D400000 // one element
	st1  opcode = 0x0D000000
	ld1r opcode = 0x4D40C800
)

// Arithmetic on four floats.
const (
	fadd        opcode = 0x4E20D400
	fsub        opcode = 0x4EA0D400
	fmul        opcode = 0x6E20DC00
	fdiv        opcode = 0x6E20FC00
	fmin        opcode = 0x4EA0F400
	fmax        opcode = 0x4E20F400
	fmaxnm      opcode = 0x4E20C400
	fmla        opcode = 0x4E20CC00
	fmlaElement opcode = 0x4F801000
	fsqrt       opcode = 0x6EA1F800
	frintn      opcode = 0x4E218800
	frintm      opcode = 0x4E219800
	frintp      opcode = 0x4EA18800
	fcvtns      opcode = 0x4E21A800
	scvtf       opcode = 0x4E21D800
)

// Bitwise and integer arithmetic, with four 32-bit results unless the name says otherwise.
const (
	moviZero     opcode = 0x6F00E400
	and          opcode = 0x4E201C00
	orr          opcode = 0x4EA01C00
	eor          opcode = 0x6E201C00
	bsl          opcode = 0x6E601C00
	bit          opcode = 0x6EA01C00
	bif          opcode = 0x6EE01C00
	add          opcode = 0x4EA08400
	sub          opcode = 0x6EA08400
	subBytes     opcode = 0x6E208400
	addp         opcode = 0x4EA0BC00
	cmltZero     opcode = 0x4EA0A800
	shl          opcode = 0x4F205400 // by the number in bits 16 to 20
	ushr         opcode = 0x6F200400 // by 32 less that number
	sdot         opcode = 0x4E809400
	sdotElement  opcode = 0x4F80E000
	smull        opcode = 0x0E60C000
	smullElement opcode = 0x0F40A000
	smlalElement opcode = 0x0F402000
	uxtl16       opcode = 0x2F08A400
	uxtl32       opcode = 0x2F10A400
	sxtl16       opcode = 0x0F08A400
	sxtl32       opcode = 0x0F10A400
	sqxtn16      opcode = 0x0E614800
	sqxtn8       opcode = 0x0E214800
	sqxtun8      opcode = 0x2E212800

	// upper makes a widening instruction read, or a narrowing one write, the upper half.
	upper opcode = 1 << 30
)

// Conversions and products of halves.
const (
	fcvtl        opcode = 0x0E217800
	fcvtn        opcode = 0x0E216800
	shll16       opcode = 0x2E613800
	bfcvtn       opcode = 0x0EA16800
	bfdot        opcode = 0x6E40FC00
	bfdotElement opcode = 0x4F40F000
)

// Shuffles.
const (
	dup  opcode = 0x4E000400
	ins  opcode = 0x6E000400
	ext  opcode = 0x6E000000 // from the byte in bits 11 to 14
	tbl  opcode = 0x4E000000
	tbx  opcode = 0x4E001000
	uzp1 opcode = 0x4E801800
	uzp2 opcode = 0x4E805800
	zip1 opcode = 0x4E803800
	zip2 opcode = 0x4E807800
)
