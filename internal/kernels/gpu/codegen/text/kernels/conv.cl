// Convolution as a product of matrices: pixels by depth, times depth by channels. The depth runs
// over the taps, and within a tap over TAP_RUNS runs of RUN cells. A group takes it in stages of
// 16 cells through shared memory, and fetches the next stage while it multiplies this one.
// A thread holds the sums of COLUMNS pixels and LANES channels.

enum {
	DOWN = THREADS / ACROSS,
	TILE_PIXELS = DOWN * COLUMNS,
	TILE_FOURS = ACROSS * LANES / 4,
	INPUT_FETCHES = CEIL_DIV(4 * TILE_PIXELS, THREADS),
	WEIGHT_FETCHES = CEIL_DIV(16 * TILE_FOURS, THREADS),
};
// Four cells of one pixel, and one cell of four channels. The padding spreads writes over the banks.
SHARED uint4 staged_inputs[4][TILE_PIXELS + 2], staged_weights[16 * TILE_FOURS];

const int first_pixel = GROUP / CHANNEL_TILES * TILE_PIXELS, first_channel = GROUP % CHANNEL_TILES * ACROSS * LANES;
// Neighbouring threads write neighbouring outputs.
const int row = PIXELS_FIRST ? THREAD % DOWN : THREAD / ACROSS, column = PIXELS_FIRST ? THREAD / DOWN : THREAD % ACROSS;

SUM sums[COLUMNS][LANES];
u32 totals[COLUMNS];
FOR(p, COLUMNS) {
	totals[p] = 0;
	FOR(c, LANES) sums[p][c] = 0;
}

_Pragma("unroll 1") for (int stage = 0; stage <= STAGES; stage++) {
	u32 next_inputs[INPUT_FETCHES][4], next_weights[WEIGHT_FETCHES][4];
	FOR(r, 4 / RUN) {
		const u32 depth = (stage * 4 + THREAD % 4) * (4 / RUN) + r, tap = depth / TAP_RUNS;
		const int c = tap < TAPS ? depth % TAP_RUNS * x.lanes : -x.lanes;
		FOR(f, INPUT_FETCHES) {
			const u32 pixel = first_pixel + (f * THREADS + THREAD) / 4 % TILE_PIXELS;
			const Index at = PIXEL(pixel < PIXELS ? pixel : PIXELS - 1);
			const Index from = place(at.n, c, source(down, at.h, tap / across.taps), source(across, at.w, tap % across.taps));
			load_cells(next_inputs[f] + r * RUN, x, from);
		}
	}
	FOR(f, WEIGHT_FETCHES) {
		const u32 i = (f * THREADS + THREAD) % (16 * TILE_FOURS);
		load_cells(next_weights[f], weights, place(0, first_channel + i % TILE_FOURS * 4, 0, stage * 16 + i / TILE_FOURS));
	}

	if (stage > 0) FOR(four, 4) {
		u32 a[COLUMNS][4];
		FOR(p, COLUMNS) unpack4(a[p], staged_inputs[four][p * DOWN + row]);
		FOR(k, 4) {
			u32 b[LANES];
			FOR(c, LANES / 4) unpack4(b + 4 * c, staged_weights[(4 * four + k) * TILE_FOURS + column * (LANES / 4) + c]);
			FOR(p, COLUMNS) {
				FOR(c, LANES) sums[p][c] = TYPED(mad_cells)(a[p][k], b[c], sums[p][c]);
				if (RESIDUES) totals[p] = dot4(a[p][k], 0x01010101, totals[p]);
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
u32 rest[LANES];
load_terms_u32(rest, residues, flat(channel));
FOR(p, COLUMNS) {
	const u32 pixel = first_pixel + p * DOWN + row;
	if (pixel >= PIXELS) continue;
	if (RESIDUES) FOR(c, LANES) sums[p][c] += rest[c] * totals[p];
	const Index to = moved(PIXEL(pixel), C, channel);
	FINISH_SUMS(sums[p], to);
}
