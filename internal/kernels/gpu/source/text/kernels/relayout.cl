// A copy between layouts. A group reads a tile in the order of x and writes it in the order of y,
// so that both sides are coalesced. In between, it skips one word in 33 to spread over the banks.

SHARED u32 staged[TILE + TILE / 32];
const Index corner = WALK(GROUP);

u32 bits[CEIL_DIV(READS, THREADS)][MAX_LANES];
FOR(turn, CEIL_DIV(READS, THREADS)) read_bits(bits[turn], x, plus(corner, READ((turn * THREADS + THREAD) % READS)));
FOR(turn, CEIL_DIV(READS, THREADS)) {
	const u32 i = turn * THREADS + THREAD;
	if (i < READS) FOR(lane, x.lanes) {
		const u32 slot = position(tile_strides, 1, moved(READ(i), x.axis, lane));
		staged[slot + slot / 32] = bits[turn][lane];
	}
}
BARRIER;
FOR(turn, CEIL_DIV(WRITES, THREADS)) {
	const u32 i = turn * THREADS + THREAD;
	if (i >= WRITES) continue;
	// The lanes are aligned, so they do not straddle a skipped word.
	const u32 slot = position(tile_strides, 1, WRITE(i));
	u32 lanes[MAX_LANES];
	FOR(lane, y.lanes) lanes[lane] = staged[slot + slot / 32 + lane];
	write_bits(y, plus(corner, WRITE(i)), lanes);
}
