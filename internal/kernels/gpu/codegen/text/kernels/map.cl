// Elementwise work: a copy of the stored bits, a look-up of bytes in a table, or post-ops.
//
//	bits = this thread's LANES of x
//	epilogue(TABLE ? table[bits] : bits)

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = TILE_OF(id);

u32 bits[LANES];
read_bits(bits, x, at);
if (TABLE) FOR(i, LANES) bits[i] = read_int(table, bits[i]);
EPILOGUE_OF_BITS(bits, at);
