// A copy whose source is found axis by axis. From its entry in starts on, an axis has in offsets
// what each index adds to the position in x, which is flat.
//
//	for each piece of this thread's LANES: bits[piece] = x[sum over axes of offsets[index]]
//	epilogue(bits)

enum { FILLED = -1, FOREIGN = -2 }; // an element that is fill, and one that another input gives

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = TILE_OF(id);

u32 bits[LANES];
FOR(piece, LANES / x.lanes) {
	const Index to = moved(at, y.axis, piece * x.lanes);
	int from = 0, least = 0;
	FOR(axis, 4) {
		const int offset = read_int(offsets, along(starts, axis) + along(to, axis));
		from += offset, least = offset < least ? offset : least;
	}
	if (least == FOREIGN) return;
	read_bits(bits + piece * x.lanes, x, flat(least == FILLED ? -1 : from));
}
EPILOGUE_OF_BITS(bits, at);
