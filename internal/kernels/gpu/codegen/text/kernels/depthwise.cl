// Depthwise convolution, forward or transposed. A thread holds ROWS x COLUMNS x CHANNELS sums,
// and reads each input that they need once. Vectors run along the channels, or if those lie
// apart along the row: run is then x, as read a whole vector at a time.

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = WALK(id);

SUM sums[ROWS][COLUMNS * CHANNELS];
FOR(r, ROWS) FOR(i, COLUMNS * CHANNELS) sums[r][i] = 0;

ROW_LOOP for (int i = 0; i < down.count; i++) {
	SUM row[ROW_INPUTS * CHANNELS];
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
		const int ky = joining_tap(down, i, r);
		if (ky < 0) continue;
		FOR(kx, across.taps) {
			SUM tap[CHANNELS];
			LOAD_WEIGHTS(tap, at.c, ky, kx);
			FOR(column, COLUMNS) {
				const int j = joined_input(across, kx, column);
				if (j < 0) continue;
				SUM *sum = sums[r] + column * CHANNELS;
				FOR(c, CHANNELS) sum[c] = TYPED(mad_terms)(row[j * CHANNELS + (MULTIPLIER > 1 ? 0 : c)], tap[c], sum[c]);
			}
		}
	}
}

FOR(r, ROWS) FOR(part, COLUMNS * CHANNELS / LANES) {
	const Index to = plus(at, place(0, 0, r, part));
	FINISH_SUMS(sums[r] + part * LANES, to);
}
