// Depthwise convolution, forward or transposed. Vectors run along the channels, or if those lie
// apart along the row: run is then x, as read a whole vector at a time.
//
//	for i in the input rows of this thread's tile:
//		load row i
//		for r in ROWS, kx in the taps, column in COLUMNS, c in CHANNELS:
//			acc[r][column][c] += row[column * stride + kx][c] * weight[ky][kx][c]
//	epilogue(acc)

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = TILE_OF(id);

ACCUMULATOR acc[ROWS][COLUMNS * CHANNELS];
FOR(r, ROWS) FOR(i, COLUMNS * CHANNELS) acc[r][i] = 0;

ROW_LOOP for (int i = 0; i < down.count; i++) {
	ACCUMULATOR row[ROW_INPUTS * CHANNELS];
	FOR(j, ROW_INPUTS) {
		const Index from = place(at.n, (u32)at.c / MULTIPLIER, tile_input(down, at.h, i), tile_input(across, at.w, j));
		const int lane = modulo(across.first + j, run.lanes);
		if (run.lanes == 1 || j < lane || j - lane + run.lanes > ROW_INPUTS) {
			TYPED(load_terms)(row + j * CHANNELS, x, from);
		} else if (lane == 0) {
			TYPED(load_terms)(row + j, run, from);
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

FOR(r, ROWS) FOR(part, COLUMNS * CHANNELS / LANES) {
	const Index to = plus(at, place(0, 0, r, part));
	EPILOGUE_OF_ACC(acc[r] + part * LANES, to);
}
