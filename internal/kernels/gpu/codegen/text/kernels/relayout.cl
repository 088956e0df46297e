// A copy between layouts. A group reads a tile in the order of x and writes it in the order of y,
// so that both sides are coalesced.

// Shared memory skips one word in 33, to spread both orders over its banks. The tile's extents
// are powers of two, so a lane's slot is the sum of two, and the second is a constant.
#define SLOT(at) ((u32)position(tile_strides, 1, at) * 33 / 32)
SHARED u32 staged[TILE * 33 / 32];
const Index corner = WALK(GROUP);

u32 bits[CEIL_DIV(READS, THREADS)][MAX_LANES];
FOR(turn, CEIL_DIV(READS, THREADS)) read_bits(bits[turn], x, plus(corner, READ((turn * THREADS + THREAD) % READS)));
FOR(turn, CEIL_DIV(READS, THREADS)) {
	const u32 i = turn * THREADS + THREAD;
	if (i >= READS) continue;
	LOCAL u32 *first = staged + SLOT(READ(i));
	FOR(lane, x.lanes) first[SLOT(moved(flat(0), x.axis, lane))] = bits[turn][lane];
}
BARRIER;
FOR(turn, CEIL_DIV(WRITES, THREADS)) {
	const u32 i = turn * THREADS + THREAD;
	if (i >= WRITES) continue;
	LOCAL const u32 *first = staged + SLOT(WRITE(i));
	FOR(lane, y.lanes) bits[0][lane] = first[lane];
	write_bits(y, plus(corner, WRITE(i)), bits[0]);
}
#undef SLOT
