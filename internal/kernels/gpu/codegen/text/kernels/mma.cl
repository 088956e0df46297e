// An implicit GEMM on tensor cores: PIXELS by depth from x, times depth by channels from right.
// The depth runs over the TAPS, and within a tap over TAP_ELEMENTS channels. A work-group has a tile
// of TILE_M by TILE_N outputs. A warp has WARP_M by WARP_N of them, and one of SLICES of each step.
//
//	for step in STEPS:
//		wait for this step's tiles, and start to fetch those of step + STAGES - 1
//		for each 32 bytes of this warp's slice:
//			a[i], b[j] = ldmatrix(the tiles)
//			for i in FRAGMENTS_M, j in FRAGMENTS_N: acc[i][j] += mma(a[i], b[j])
//	sum acc over the slices
//	epilogue(acc)

enum {
	WARPS_M = TILE_M / WARP_M,
	WARPS_N = TILE_N / WARP_N,
	SLICE_THREADS = 32 * WARPS_M * WARPS_N,
	GROUP_THREADS = SLICE_THREADS * SLICES,
	FRAGMENTS_M = WARP_M / 16,
	FRAGMENTS_N = WARP_N / 8,
	LEFT_BYTES = TILE_M * STEP_BYTES,
	STAGE_BYTES = (TILE_M + TILE_N) * STEP_BYTES,
};
const u32 thread = threadIdx.x % GROUP_THREADS, lane = thread % 32, slice = thread / SLICE_THREADS;
const u32 warp_m = thread / 32 / WARPS_N % WARPS_M * WARP_M, warp_n = thread / 32 % WARPS_N * WARP_N;
const u32 shared = dynamic_shared();

// Neighbouring work-groups share their pixels, and so find them in L2.
const u32 first_channel = GROUP % CHANNEL_TILES * TILE_N, first_pixel = GROUP / CHANNEL_TILES % PIXEL_TILES * TILE_M;
const Index matrix = MATRIX(GROUP / (CHANNEL_TILES * PIXEL_TILES));
const auto pixel_at = [&](u32 row) {
	const u32 pixel = PIXELS % TILE_M == 0 || first_pixel + row < PIXELS ? first_pixel + row : PIXELS - 1;
	return plus(matrix, PIXEL(pixel));
};

typedef TileCopy<GROUP_THREADS, TILE_M, STEP_BYTES, LEFT_ACCESS, LEFT_RUN> LeftCopy;
LeftCopy left_copy(thread);
TileCopy<GROUP_THREADS, RIGHT_ROWS, RIGHT_ROW_BYTES, RIGHT_ACCESS, RIGHT_RUN> right_copy(thread);

#if FUSED
const auto fetch_left = [](u32, u32) {};
const auto deposit_left = [&](u32 step, u32 stage) __attribute__((always_inline)) {
	left_copy.compute(stage, x.size, [&](u32 *words, int i, u32 e) __attribute__((always_inline)) {
		produce(words, moved(pixel_at(left_copy.row(i)), C, step * STEP_ELEMENTS + e));
	});
};
#else
// For each pixel that this thread fetches: where its first tap lies, and a bit for each row and
// then each column of the window that is in bounds. Positions wrap, as the padding may lie far out.
const bool padded = x.limits.h >= 0 || x.limits.w >= 0;
u32 origins[LeftCopy::THREAD_ROWS], masks[LeftCopy::THREAD_ROWS];
FOR(i, LeftCopy::THREAD_ROWS) {
	const Index at = pixel_at(left_copy.row(i));
	origins[i] = (u32)at.n * x.strides.n + (u32)source(down, at.h, 0) * x.strides.h + (u32)source(across, at.w, 0) * x.strides.w;
	masks[i] = 0;
	FOR(ky, down.taps) masks[i] |= (u32)within(source(down, at.h, ky), x.limits.h) << ky;
	FOR(kx, across.taps) masks[i] |= (u32)within(source(across, at.w, kx), x.limits.w) << (down.taps + kx);
}

const auto fetch_left = [&](u32 step, u32 stage) {
	left_copy.fetch(stage, x, zero_points.data, [&](int i, u32 e) {
		// Where a step lies within one tap, the whole work-group finds the same one.
		const u32 depth = step * STEP_ELEMENTS + e;
		const u32 tap = TAPS <= 1 ? 0 : (TAP_ELEMENTS % STEP_ELEMENTS == 0 ? step * STEP_ELEMENTS : depth) / TAP_ELEMENTS;
		const u32 c = depth - tap * TAP_ELEMENTS, ky = tap / across.taps, kx = tap % across.taps;
		const u32 needed = 1u << ky % 32 | 1u << (down.taps + kx);
		const bool in_depth = STEPS * STEP_ELEMENTS == TAPS * TAP_ELEMENTS || depth < TAPS * TAP_ELEMENTS;
		const u32 offset = ky * down.dilation * x.strides.h + kx * across.dilation * x.strides.w + c / x.block * x.strides.c + c % x.block;
		return Source{in_depth && (!padded || (masks[i] & needed) == needed), origins[i] + offset};
	});
};
const auto deposit_left = [&](u32, u32 stage) { left_copy.deposit(stage); };
#endif

const auto fetch_right = [&](u32 step, u32 stage) {
	right_copy.fetch(stage + LEFT_BYTES, right, zero_points.data, [&](int i, u32 e) {
		const u32 row = right_copy.row(i), depth = step * STEP_ELEMENTS;
		if (RIGHT_IS_PACKED) return Source{true, step * right.strides.c + (first_channel + row) * STEP_ELEMENTS + e};
		const u32 c = (RIGHT_IS_TRANSPOSED ? first_channel : depth) + e, w = (RIGHT_IS_TRANSPOSED ? depth : first_channel) + row;
		return Source{within(c, right.limits.c) && within(w, right.limits.w),
			position(right.strides, 1, matrix) + c * right.strides.c + w * right.strides.w};
	});
};

// Packed weights do not depend on the last launch, so they are asked for first.
enum { FILLED_STAGES = STAGES - 1 < STEPS ? STAGES - 1 : STEPS };
if (!RIGHT_IS_PACKED) AWAIT_LAST_LAUNCH;
_Pragma("unroll 1") for (u32 step = 0; step < FILLED_STAGES; step++) {
	fetch_right(step, shared + step * STAGE_BYTES);
	right_copy.deposit(shared + step * STAGE_BYTES + LEFT_BYTES);
}
if (RIGHT_IS_PACKED) AWAIT_LAST_LAUNCH;
_Pragma("unroll 1") for (u32 step = 0; step < STAGES - 1; step++) {
	if (step < STEPS) {
		fetch_left(step, shared + step * STAGE_BYTES);
		deposit_left(step, shared + step * STAGE_BYTES);
	}
	if (HAS_ASYNC_COPIES) commit_copies();
}

// ldmatrix takes the address of one 16-byte row from each lane, and reads four 8x8 matrices:
// one fragment of the left operand, or two of the right.
const u32 left_lane = swizzled<STEP_BYTES>(warp_m + lane % 16, slice * 32 + lane / 16 * 16);
const u32 right_lane = RIGHT_IS_TRANSPOSED ? swizzled<RIGHT_ROW_BYTES>(slice * 16 + lane % 16, 2 * warp_n + lane / 16 * 16)
	: swizzled<RIGHT_ROW_BYTES>(warp_n + lane / 16 * 8 + lane % 8, slice * 32 + lane / 8 % 2 * 16);

ACCUMULATOR acc[FRAGMENTS_M][FRAGMENTS_N][4] = {};
u32 input_sums[FRAGMENTS_M][4] = {};
u32 stage = shared, free_stage = shared + (STAGES - 1) * STAGE_BYTES;
_Pragma("unroll 1") for (u32 step = 0; step < STEPS; step++) {
	// After the barrier this step's tiles are whole, and no warp still reads those of the last.
	if (HAS_ASYNC_COPIES) await_copies<STAGES - 2>();
	BARRIER;
	const bool fetches = STEPS >= STAGES && step + STAGES - 1 < STEPS;
	FOR(part, STEP_BYTES / 32 / SLICES) {
		const u32 skipped = part * SLICES * 32;
		u32 a[FRAGMENTS_M][4], b[FRAGMENTS_N / 2][4];
		FOR(i, FRAGMENTS_M) LDMATRIX("", a[i], stage + (left_lane ^ skipped) + i * 16 * STEP_BYTES);
		FOR(j, FRAGMENTS_N / 2) {
			if (RIGHT_IS_TRANSPOSED) LDMATRIX(".trans", b[j], stage + LEFT_BYTES + (right_lane ^ j * 32) + skipped / 2 * RIGHT_ROW_BYTES);
			else LDMATRIX("", b[j], stage + LEFT_BYTES + (right_lane ^ skipped) + j * 16 * RIGHT_ROW_BYTES);
		}
		if (part == 0) {
			if (fetches) fetch_left(step + STAGES - 1, free_stage), fetch_right(step + STAGES - 1, free_stage);
			if (HAS_ASYNC_COPIES) commit_copies();
		}
		if (x.type == F32) FOR(e, 4) {
			FOR(i, FRAGMENTS_M) a[i][e] = to_tf32(a[i][e]);
			if (!RIGHT_IS_PACKED) FOR(j, FRAGMENTS_N / 2) b[j][e] = to_tf32(b[j][e]);
		}
		FOR(i, FRAGMENTS_M) {
			const u32 ones[2] = {0x01010101, 0x01010101};
			FOR(j, FRAGMENTS_N) multiply(x.type, acc[i][j], a[i], b[j / 2] + j % 2 * 2);
			if (REMAINDERS) multiply(x.type, input_sums[i], a[i], ones);
		}
	}
	if (fetches) deposit_left(step + STAGES - 1, free_stage), right_copy.deposit(free_stage + LEFT_BYTES);
	free_stage = stage;
	stage = stage == shared + (STAGES - 1) * STAGE_BYTES ? shared : stage + STAGE_BYTES;
}

// The weights are packed so that a thread's columns of LANES / 2 fragments are neighbouring channels.
enum { VECTORS = 2 * FRAGMENTS_N / LANES };
const u32 channel = first_channel + warp_n + lane % 4 * LANES;
if (REMAINDERS) FOR(v, VECTORS) {
	u32 remainder[LANES];
	load_terms_u32(remainder, remainders, flat(channel + v * 4 * LANES));
	FOR(i, FRAGMENTS_M) FOR(c, LANES) FOR(half, 2) acc[i][(v * LANES + c) / 2][2 * half + c % 2] += remainder[c] * input_sums[i][2 * half];
}

if (SLICES > 1) {
	const auto partial = [&](u32 s, int i, int j) {
		return shared + ((((s - 1) * FRAGMENTS_M + i) * FRAGMENTS_N + j) * SLICE_THREADS + thread % SLICE_THREADS) * 16;
	};
	u32 words[4];
	BARRIER;
	if (slice > 0) FOR(i, FRAGMENTS_M) FOR(j, FRAGMENTS_N) {
		FOR(e, 4) words[e] = bits_of(acc[i][j][e]);
		store_shared<16>(partial(slice, i, j), words);
	}
	BARRIER;
	if (slice > 0) return;
	FOR(s, SLICES - 1) FOR(i, FRAGMENTS_M) FOR(j, FRAGMENTS_N) {
		load_shared_16(words, partial(s + 1, i, j));
		FOR(e, 4) add_bits(acc[i][j][e], words[e]);
	}
}

// Operands are loaded for several rows before any is stored, as a load cannot pass a store.
enum { ROWS = 2 * FRAGMENTS_M, BATCH = ROWS * LANES <= 32 ? ROWS : 32 / LANES };
FOR(v, VECTORS) FOR(batch, ROWS / BATCH) {
	const auto row_of = [&](int r) { return warp_m + (batch * BATCH + r) * 8 + lane / 4; };
	float values[BATCH][LANES];
	FOR(r, BATCH) {
		const Index at = moved(pixel_at(row_of(r)), C, channel + v * 4 * LANES);
		ACCUMULATOR sums[LANES];
		FOR(c, LANES) sums[c] = acc[(batch * BATCH + r) / 2][(v * LANES + c) / 2][r % 2 * 2 + c % 2];
		POST_OF_ACC(values[r], sums, at);
	}
	FOR(r, BATCH) {
		const bool exists = PIXELS % TILE_M == 0 || first_pixel + row_of(r) < PIXELS;
		store_if(exists, y, moved(pixel_at(row_of(r)), C, channel + v * 4 * LANES), values[r]);
	}
}
