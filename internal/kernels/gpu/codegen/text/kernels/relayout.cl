// A copy between layouts, through a tile in shared memory, so that both sides are coalesced.
//
//	for i in READS, in the order of x: load a vector, and scatter its lanes into the tile
//	for i in WRITES, in the order of y: gather a vector's lanes from the tile, and store it

// Shared memory skips one word in 33, to spread both orders over its banks. The tile's extents
// are powers of two, so a lane's slot is the sum of two, and the second is a constant.
#define SLOT(at) ((u32)position(tile_strides, 1, at) * 33 / 32)
SHARED u32 staged[TILE * 33 / 32];
const Index corner = TILE_OF(GROUP);

u32 bits[CEIL_DIV(READS, THREADS)][MAX_LANES];
FOR(iteration, CEIL_DIV(READS, THREADS)) read_bits(bits[iteration], x, plus(corner, READ((iteration * THREADS + THREAD) % READS)));
FOR(iteration, CEIL_DIV(READS, THREADS)) {
	const u32 i = iteration * THREADS + THREAD;
	if (i >= READS) continue;
	LOCAL u32 *first = staged + SLOT(READ(i));
	FOR(lane, x.lanes) first[SLOT(moved(flat(0), x.axis, lane))] = bits[iteration][lane];
}
BARRIER;
FOR(iteration, CEIL_DIV(WRITES, THREADS)) {
	const u32 i = iteration * THREADS + THREAD;
	if (i >= WRITES) continue;
	LOCAL const u32 *first = staged + SLOT(WRITE(i));
	FOR(lane, y.lanes) bits[0][lane] = first[lane];
	write_bits(y, plus(corner, WRITE(i)), bits[0]);
}
#undef SLOT
