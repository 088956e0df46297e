// Convolution as an implicit GEMM. The depth runs over the taps, and within a tap over TAP_RUNS runs
// of RUN packed words. A work-group has a tile of TILE_PIXELS by CHANNEL_THREADS * LANES outputs.
//
//	for stage in 0..STAGES:
//		load the next stage's 16 words of inputs and weights into registers
//		for k in this stage, p in COLUMNS, c in LANES: acc[p][c] += input[p][k] * weight[k][c]
//		store the next stage to shared memory
//	for p in COLUMNS: epilogue(acc[p])

enum {
	PIXEL_THREADS = THREADS / CHANNEL_THREADS,
	TILE_PIXELS = PIXEL_THREADS * COLUMNS,
	TILE_FOURS = CHANNEL_THREADS * LANES / 4,
	INPUT_FETCHES = CEIL_DIV(4 * TILE_PIXELS, THREADS),
	WEIGHT_FETCHES = CEIL_DIV(16 * TILE_FOURS, THREADS),
};
// Four words of one pixel, and one word of four channels. The padding spreads writes over the banks.
SHARED uint4 staged_inputs[4][TILE_PIXELS + 2], staged_weights[16 * TILE_FOURS];

const int first_pixel = GROUP / CHANNEL_TILES * TILE_PIXELS, first_channel = GROUP % CHANNEL_TILES * CHANNEL_THREADS * LANES;
// Neighbouring threads write neighbouring outputs.
const int row = PIXELS_FIRST ? THREAD % PIXEL_THREADS : THREAD / CHANNEL_THREADS, column = PIXELS_FIRST ? THREAD / PIXEL_THREADS : THREAD % CHANNEL_THREADS;

ACCUMULATOR acc[COLUMNS][LANES];
u32 input_sums[COLUMNS];
FOR(p, COLUMNS) {
	input_sums[p] = 0;
	FOR(c, LANES) acc[p][c] = 0;
}

_Pragma("unroll 1") for (int stage = 0; stage <= STAGES; stage++) {
	u32 next_inputs[INPUT_FETCHES][4] = {{0}}, next_weights[WEIGHT_FETCHES][4];
	FOR(r, 4 / RUN) {
		const u32 depth = (stage * 4 + THREAD % 4) * (4 / RUN) + r, tap = depth / TAP_RUNS;
		const int c = tap < TAPS ? depth % TAP_RUNS * x.lanes : -x.lanes;
		FOR(f, INPUT_FETCHES) {
			const u32 pixel = first_pixel + (f * THREADS + THREAD) / 4 % TILE_PIXELS;
			const Index at = PIXEL(pixel < PIXELS ? pixel : PIXELS - 1);
#if FUSED
			u32 produced[4];
			if (stage == STAGES) continue;
			produce(produced, moved(at, C, depth * x.lanes));
			to_packed(next_inputs[f] + r * RUN, x, produced);
#else
			const Index from = place(at.n, c, source(down, at.h, tap / across.taps), source(across, at.w, tap % across.taps));
			load_packed(next_inputs[f] + r * RUN, x, from);
#endif
		}
	}
	FOR(f, WEIGHT_FETCHES) {
		const u32 i = (f * THREADS + THREAD) % (16 * TILE_FOURS);
		load_packed(next_weights[f], weights, place(0, first_channel + i % TILE_FOURS * 4, 0, stage * 16 + i / TILE_FOURS));
	}

	if (stage > 0) FOR(four, 4) {
		u32 a[COLUMNS][4];
		FOR(p, COLUMNS) unpack4(a[p], staged_inputs[four][p * PIXEL_THREADS + row]);
		FOR(k, 4) {
			u32 b[LANES];
			FOR(c, LANES / 4) unpack4(b + 4 * c, staged_weights[(4 * four + k) * TILE_FOURS + column * (LANES / 4) + c]);
			FOR(p, COLUMNS) {
				FOR(c, LANES) acc[p][c] = TYPED(mad_packed)(a[p][k], b[c], acc[p][c]);
				if (REMAINDERS) input_sums[p] = dot4(a[p][k], 0x01010101, input_sums[p]);
			}
		}
	}

	BARRIER;
	FOR(f, INPUT_FETCHES) {
		const u32 i = f * THREADS + THREAD;
		if (i < 4 * TILE_PIXELS) staged_inputs[i % 4][i / 4] = pack4(next_inputs[f]);
	}
	FOR(f, WEIGHT_FETCHES) {
		const u32 i = f * THREADS + THREAD;
		if (i < 16 * TILE_FOURS) staged_weights[i] = pack4(next_weights[f]);
	}
	BARRIER;
}

const int channel = first_channel + column * LANES;
u32 remainder[LANES];
load_terms_u32(remainder, remainders, flat(channel));
FOR(p, COLUMNS) {
	const u32 pixel = first_pixel + p * PIXEL_THREADS + row;
	if (pixel >= PIXELS) continue;
	if (REMAINDERS) FOR(c, LANES) acc[p][c] += remainder[c] * input_sums[p];
	const Index to = moved(PIXEL(pixel), C, channel);
	EPILOGUE_OF_ACC(acc[p], to);
}
