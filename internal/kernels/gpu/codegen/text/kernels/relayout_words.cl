// A copy between layouts of elements that are smaller than a word. Shared memory holds words of
// PACK elements, which are neighbours in y. If they are not so in x, registers transpose them.
//
//	for i in READS, in the order of x:
//		load a vector, or PACK vectors and transpose them; scatter the words into the tile
//	for i in WRITES, in the order of y: gather a vector's words from the tile, and store it

// Shared memory skips one word in 33, as in relayout.cl. tile_strides count elements.
#define SLOT(at) ((u32)position(tile_strides, 1, at) / PACK * 33 / 32)
SHARED u32 staged[TILE / PACK * 33 / 32 + 1];
const Index corner = TILE_OF(GROUP);

u32 words[CEIL_DIV(READS, THREADS)][VECTORS][4];
FOR(iteration, CEIL_DIV(READS, THREADS)) FOR(v, VECTORS) {
	read_words(words[iteration][v], x, moved(plus(corner, READ((iteration * THREADS + THREAD) % READS)), y.axis, v));
}
FOR(iteration, CEIL_DIV(READS, THREADS)) {
	const u32 i = iteration * THREADS + THREAD;
	if (i >= READS) continue;
	LOCAL u32 *first = staged + SLOT(READ(i));
	FOR(lane, x.lanes) {
		const int w = lane / PACK, e = lane % PACK;
		u32 word = words[iteration][0][w];
#if VECTORS == 1
		if (e != 0) continue;
#elif VECTORS == 2
		word = pick_bytes(word, words[iteration][1][w], e == 0 ? 0x5410 : 0x7632);
#else
		const u32 pairs = e < 2 ? 0x5140 : 0x7362;
		word = pick_bytes(pick_bytes(word, words[iteration][1][w], pairs), pick_bytes(words[iteration][2][w], words[iteration][3][w], pairs), e % 2 == 0 ? 0x5410 : 0x7632);
#endif
		first[SLOT(moved(flat(0), x.axis, lane))] = word;
	}
}
BARRIER;
FOR(iteration, CEIL_DIV(WRITES, THREADS)) {
	const u32 i = iteration * THREADS + THREAD;
	if (i >= WRITES) continue;
	LOCAL const u32 *first = staged + SLOT(WRITE(i));
	FOR(w, y.lanes / PACK) words[0][0][w] = first[w];
	write_words_if(true, y, plus(corner, WRITE(i)), words[0][0]);
}
#undef SLOT
