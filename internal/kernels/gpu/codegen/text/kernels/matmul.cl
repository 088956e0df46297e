// The product of two matrices that are known only at run time. A thread holds COLUMNS x LANES sums.

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = WALK(id);

float sums[COLUMNS][LANES];
FOR(w, COLUMNS) FOR(c, LANES) sums[w][c] = 0;
_Pragma("unroll 4") for (int k = 0; k < DEPTH; k++) {
	float a[COLUMNS], b[LANES];
	load(a, left, place(at.n, k, at.h, at.w));
	load(b, right, place(at.n, at.c, at.h, k));
	FOR(w, COLUMNS) FOR(c, LANES) sums[w][c] = mad(a[w], b[c], sums[w][c]);
}
FOR(w, COLUMNS) {
	const Index to = moved(at, W, w);
	FINISH(sums[w], to);
}
