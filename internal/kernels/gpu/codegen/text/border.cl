// Bilinear sampling, as package sample defines it.

enum Border { REPLICATE, REFLECT, REFLECT101, WRAP, CONSTANT };

typedef struct {
	int low, high;
	float fraction;
} Between;

INLINE int modulo(int i, int n) { return (i % n + n) % n; }

// Returns the index in 0..n-1 that stands for i, or -1 for the constant.
INLINE int bordered(int border, int i, int n) {
	if (within(i, n)) return i;
	if (border == REPLICATE) return i < 0 ? 0 : n - 1;
	if (border == WRAP) return modulo(i, n);
	if (border == CONSTANT) return -1;
	const int period = border == REFLECT ? 2 * n : n > 1 ? 2 * n - 2 : 1;
	i = modulo(i, period);
	return i < n ? i : period - (border == REFLECT) - i;
}

INLINE Between between(int border, Coordinate at, int n) {
	const Coordinate far = 1 << 29;
	at = at > far ? far : at > -far ? at : -far;
	const Coordinate low = floor(at);
	const Between b = {bordered(border, (int)low, n), bordered(border, (int)low + 1, n), (float)(at - low)};
	return b;
}

// Returns the weight of one of the four pixels around a point, which count in row-major order.
INLINE float corner_weight(Between rows, Between columns, int corner) {
	return (corner / 2 ? rows.fraction : 1 - rows.fraction) * (corner % 2 ? columns.fraction : 1 - columns.fraction);
}

INLINE Index corner_place(Between rows, Between columns, int corner, int n, int c) {
	return place(n, c, corner / 2 ? rows.high : rows.low, corner % 2 ? columns.high : columns.low);
}
