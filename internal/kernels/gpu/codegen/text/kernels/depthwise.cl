// Depthwise convolution, forward or transposed. Vectors run along the channels, or if those lie
// apart along the row: run is then x, as read a whole vector at a time.
//
//	with PLANES: copy that many whole planes of the input to x, which is in shared memory
//	for i in the input rows of this thread's tile:
//		load row i
//		for r in ROWS, kx in the taps, column in COLUMNS, c in CHANNELS:
//			acc[r][column][c] += row[column * stride + kx][c] * weight[ky][kx][c]
//	epilogue(acc)
//	with PLANES: copy the planes from y, which is in shared memory, to the output
//	with SUMS: do so for every SLICES-th tile of a plane, and hand the plane's total to finish_sum

// tile is where this thread's tile lies in y, and at where it lies in the output.
#if PLANES
const Index first_plane = place(GROUP / PLANE_GROUPS, GROUP % PLANE_GROUPS * PLANES, 0, 0);
u32 vectors[CEIL_DIV(INPUT_VECTORS, THREADS)][4];
FOR(i, CEIL_DIV(INPUT_VECTORS, THREADS)) {
	if (i * THREADS + THREAD < INPUT_VECTORS) read_words(vectors[i], input, INPUT_VECTOR(first_plane, i * THREADS + THREAD));
}
FOR(i, CEIL_DIV(INPUT_VECTORS, THREADS)) {
	write_words_if(i * THREADS + THREAD < INPUT_VECTORS, staged_input, flat((i * THREADS + THREAD) * input.lanes), vectors[i]);
}
BARRIER;
if (THREAD < COUNT) {
	const Index tile = TILE_OF(THREAD), at = plus(first_plane, tile);
#elif SUMS
SHARED float partials[LANES][SLICES > 1 ? THREADS : 1];
const bool needed = SPLIT_TILE < PLANE_COUNT;
const Index plane = PLANE_OF(needed ? SPLIT_TILE : 0);
float totals[LANES] = {};
_Pragma("unroll 1") for (u32 id = SLICE; needed && id < COUNT; id += SLICES) {
	const Index tile = plus(plane, TILE_OF(id)), at = tile;
#else
const u32 id = GROUP * THREADS + THREAD;
if (id < COUNT) {
	const Index tile = TILE_OF(id), at = tile;
#endif
	ACCUMULATOR acc[ROWS][COLUMNS * CHANNELS];
	START_TILE(acc, at);
	const View inputs = TILE_INPUTS(x, tile), runs = TILE_INPUTS(run, tile);
	ROW_LOOP for (int i = 0; i < down.count; i++) {
		ACCUMULATOR row[ROW_INPUTS * CHANNELS];
		FOR(j, ROW_INPUTS) {
			const Index from = place(0, (u32)tile.c / MULTIPLIER, i * down.gap, j * across.gap);
			const int lane = modulo(across.first + j, run.lanes);
			if (run.lanes == 1 || j < lane || j - lane + run.lanes > ROW_INPUTS) {
				TYPED(load_terms)(row + j * CHANNELS, inputs, from);
			} else if (lane == 0) {
				TYPED(load_terms)(row + j, runs, from);
			}
		}
		FOR(r, ROWS) {
			const int ky = tap_between(down, i, r);
			if (ky < 0) continue;
			FOR(kx, across.taps) {
				ACCUMULATOR tap[CHANNELS];
				LOAD_WEIGHTS(tap, at.c, ky, kx);
				FOR(column, COLUMNS) {
					const int j = input_of_tap(across, kx, column);
					if (j < 0) continue;
					ACCUMULATOR *sum = acc[r] + column * CHANNELS;
					FOR(c, CHANNELS) sum[c] = TYPED(mad_terms)(row[j * CHANNELS + (MULTIPLIER > 1 ? 0 : c)], tap[c], sum[c]);
				}
			}
		}
	}
#if SUMS
	EPILOGUE_OF_TILE(acc, at, tile, if (inside(y, operands_)) FOR(c, LANES) totals[c] += unscaled(y, low_bytes(encoded(y, values_[c]), y.size));)
#else
	EPILOGUE_OF_TILE(acc, at, tile, )
#endif
}

#if SUMS
REDUCE_SLICES(ADD, totals, partials);
if (needed && SLICE == 0) finish_sum(totals, plane);
#endif

#if PLANES
BARRIER;
FOR(i, CEIL_DIV(OUTPUT_VECTORS, THREADS)) {
	if (i * THREADS + THREAD >= OUTPUT_VECTORS) continue;
	u32 words[4];
	read_words(words, staged_output, flat((i * THREADS + THREAD) * output.lanes));
	write_words_if(true, output, OUTPUT_VECTOR(first_plane, i * THREADS + THREAD), words);
}
#endif
