// Reading and writing tensors. Every field of a View but its address is a constant, so each of
// these functions folds to the few instructions that its caller's layout needs.

#define FOR(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define CEIL_DIV(n, d) (((n) + (d) - 1) / (d))

#ifndef HAS_AMPERE_ARITHMETIC // where each of these is one instruction
INLINE u32 to_halves(float low, float high) { return to_half(low) | (u32)to_half(high) << 16; }
INLINE float min_or_nan(float x, float y) { return x < y || x != x ? x : y; }
INLINE float max_or_nan(float x, float y) { return x > y || x != x ? x : y; }
#endif

enum Axis { N, C, H, W };
enum Type { F32, F16, I8, U8, I32 };

typedef struct {
	int n, c, h, w;
} Index;

INLINE Index place(int n, int c, int h, int w) {
	const Index at = {n, c, h, w};
	return at;
}

INLINE Index flat(int i) { return place(0, i, 0, 0); }
INLINE Index plus(Index a, Index b) { return place(a.n + b.n, a.c + b.c, a.h + b.h, a.w + b.w); }
INLINE int along(Index at, int axis) { return axis == N ? at.n : axis == C ? at.c : axis == H ? at.h : at.w; }

INLINE Index moved(Index at, int axis, int by) {
	return plus(at, place(axis == N ? by : 0, axis == C ? by : 0, axis == H ? by : 0, axis == W ? by : 0));
}

typedef struct {
	GLOBAL const u8 *data;
	// Elements take pitch bytes, of which size are accessed: an int64 goes half at a time.
	int type, size, pitch;
	float scale;
	int zero;
	// The word that is read outside the limits, and written to padding lanes.
	u32 fill;
	Index strides;
	int block;
	// A limit is -1 along an axis where the kernel stays in bounds.
	Index limits;
	// Where the padding lanes start, or -1 if there are none.
	int channels;
	// An access takes lanes elements along an axis, in aligned pieces of width elements.
	int axis, lanes, width;
	// In an anchored view, data and every index but the channel count from the anchor.
	bool anchored;
	Index anchor;
} View;

INLINE bool within(int i, int limit) { return limit < 0 || (u32)i < (u32)limit; }

INLINE bool inside(View v, Index from_anchor) {
	const Index at = plus(v.anchor, from_anchor);
	return within(at.n, v.limits.n) & within(at.c, v.limits.c) & within(at.h, v.limits.h) & within(at.w, v.limits.w);
}

INLINE int position(Index strides, int block, Index at) {
	const int blocks = (u32)at.c / block, lane = (u32)at.c % block;
	return at.n * strides.n + blocks * strides.c + lane + at.h * strides.h + at.w * strides.w;
}

INLINE GLOBAL const u8 *element(View v, int i) {
	if (v.pitch == 8) return (GLOBAL const u8 *)((GLOBAL const uint2 *)v.data + i);
	if (v.pitch == 4) return (GLOBAL const u8 *)((GLOBAL const u32 *)v.data + i);
	if (v.pitch == 2) return (GLOBAL const u8 *)((GLOBAL const u16 *)v.data + i);
	return v.data + i;
}

INLINE i64 pixel_bytes(View v, Index at) { return ((i64)at.n * v.strides.n + (i64)at.h * v.strides.h + (i64)at.w * v.strides.w) * v.pitch; }

// Returns v as seen from a pixel, which may be out of bounds. A constant distance from that pixel then
// costs no arithmetic: it is an instruction's immediate offset.
INLINE View anchored(View v, Index at) {
	v.anchored = true, v.anchor = place(at.n, 0, at.h, at.w), v.data += pixel_bytes(v, at);
	return v;
}

INLINE GLOBAL const u8 *address(View v, Index at) {
	if (v.anchored) return element(v, position(v.strides, v.block, flat(at.c))) + pixel_bytes(v, at);
	return element(v, position(v.strides, v.block, at));
}

INLINE u32 low_bytes(u32 word, int bytes) { return bytes < 4 ? word & ((1u << 8 * bytes) - 1) : word; }

// A piece is the width elements of one access, in the low bytes of four words.
INLINE uint4 filled_piece(View v) {
	const uint4 piece = {low_bytes(v.fill, v.width * v.size), v.fill, v.fill, v.fill};
	return piece;
}

INLINE uint4 read_piece(View v, GLOBAL const u8 *p) {
	const int bytes = v.width * v.size;
	if (bytes == 16) return AT(const uint4, p);
	uint4 got = {0, 0, 0, 0};
	if (bytes == 8) {
		const uint2 pair = AT(const uint2, p);
		got.x = pair.x, got.y = pair.y;
	} else {
		got.x = bytes == 4 ? AT(const u32, p) : bytes == 2 ? AT(const u16, p) : AT(const u8, p);
	}
	return got;
}

// Reads the lanes as they are stored, packed into words.
INLINE void read_words(u32 *words, View v, Index at) {
	const int bytes = v.width * v.size;
	FOR(piece, v.lanes / v.width) {
		const Index from = moved(at, v.axis, piece * v.width);
		uint4 got = filled_piece(v);
		if (PREDICATE(inside(v, from))) got = read_piece(v, address(v, from));
		u32 *to = words + piece * bytes / 4;
		const int shift = piece * bytes % 4 * 8;
		to[0] = shift == 0 ? got.x : to[0] | got.x << shift;
		if (bytes >= 8) to[1] = got.y;
		if (bytes == 16) to[2] = got.z, to[3] = got.w;
	}
}

// Reads the lanes as they are stored, one to a word.
INLINE void read_bits(u32 *bits, View v, Index at) {
	u32 words[MAX_LANES];
	read_words(words, v, at);
	FOR(i, v.lanes) bits[i] = low_bytes(words[i * v.size / 4] >> i * v.size % 4 * 8, v.size);
}

INLINE int read_int(View v, int i) {
	u32 word;
	read_words(&word, v, flat(i));
	return word;
}

INLINE int centered(View v, u32 bits) { return (v.type == I8 ? (int)(bits << 24) >> 24 : (int)bits) - v.zero; }

// Returns an element less its zero point, without its scale.
INLINE float unscaled(View v, u32 bits) {
	switch (v.type) {
	case F32: return as_float(bits);
	case F16: return from_half(bits);
	case I8: case U8: case I32: return (float)centered(v, bits);
	}
	return as_float(0x7fc00000); // a type that lacks a case reads as NaN
}

INLINE float decoded(View v, u32 bits) { return v.scale == 0 ? unscaled(v, bits) : unscaled(v, bits) * v.scale; }

INLINE void load(float *values, View v, Index at) {
	u32 bits[MAX_LANES];
	read_bits(bits, v, at);
	FOR(i, v.lanes) values[i] = decoded(v, bits[i]);
}

// Writes lanes that are packed into words, as read_words gives them.
INLINE void write_words_if(bool wanted, View v, Index at, const u32 *words) {
	const int bytes = v.width * v.size;
	FOR(piece, v.lanes / v.width) {
		const Index to = moved(at, v.axis, piece * v.width);
		if (!PREDICATE(wanted & inside(v, to))) continue;
		GLOBAL u8 *p = (GLOBAL u8 *)address(v, to);
		const u32 *from = words + piece * bytes / 4;
		if (bytes == 16) {
			const uint4 four = {from[0], from[1], from[2], from[3]};
			AT(uint4, p) = four;
		} else if (bytes == 8) {
			const uint2 two = {from[0], from[1]};
			AT(uint2, p) = two;
		}
		if (bytes == 4) AT(u32, p) = from[0];
		if (bytes == 2) AT(u16, p) = from[0] >> piece % 2 * 16;
		if (bytes == 1) AT(u8, p) = from[0] >> piece % 4 * 8;
	}
}

INLINE bool is_padding(View v, Index at, int lane) { return !within(moved(at, v.axis, lane).c, v.channels); }

// Packs so many elements of that size, each of which is in the low bytes of a word.
INLINE void pack_words(u32 *words, const u32 *e, int count, int size) {
	FOR(i, CEIL_DIV(count * size, 4)) {
		if (size == 4 || count == 1) words[i] = e[i];
		else if (size == 2) words[i] = pick_bytes(e[2 * i], e[2 * i + 1], 0x5410);
		else if (count == 2) words[i] = pick_bytes(e[0], e[1], 0x40);
		else words[i] = pick_bytes(pick_bytes(e[4 * i], e[4 * i + 1], 0x40), pick_bytes(e[4 * i + 2], e[4 * i + 3], 0x40), 0x5410);
	}
}

// Writes lanes that are given one to a word, in its low bytes.
INLINE void write_bits_if(bool wanted, View v, Index at, const u32 *bits) {
	View one = v;
	one.lanes = v.width;
	FOR(piece, v.lanes / v.width) {
		const Index to = moved(at, v.axis, piece * v.width);
		u32 e[MAX_LANES], words[4];
		FOR(i, v.width) e[i] = is_padding(v, to, i) ? v.fill : bits[piece * v.width + i];
		pack_words(words, e, v.width, v.size);
		write_words_if(wanted, one, to, words);
	}
}

INLINE void write_bits(View v, Index at, const u32 *bits) { write_bits_if(true, v, at, bits); }

INLINE u32 encoded(View v, float x) {
	if (v.type == F32) return as_uint(x);
	if (v.type == F16) return to_half(x);
	if (v.type != I8 && v.type != U8) return ~0u; // no kernel computes any other type
	// Adding 1.5 * 2^23 rounds half to even and leaves the integer in the low bits, at several
	// times the rate of a conversion. The last post-op has brought x within range. An even zero
	// point can be added with it, and leaves ties as they are.
	return v.zero % 2 == 0 ? as_uint(x + (12582912.0f + v.zero)) : as_uint(x + 12582912.0f) + v.zero;
}

INLINE void store_if(bool wanted, View v, Index at, const float *values) {
	u32 bits[MAX_LANES];
	if (v.type == F16 && v.width > 1) {
		FOR(i, v.lanes / 2) bits[i] = to_halves(is_padding(v, at, 2 * i) ? 0 : values[2 * i], is_padding(v, at, 2 * i + 1) ? 0 : values[2 * i + 1]);
		write_words_if(wanted, v, at, bits);
		return;
	}
	FOR(i, v.lanes) bits[i] = encoded(v, values[i]);
	write_bits_if(wanted, v, at, bits);
}

INLINE void store(View v, Index at, const float *values) { store_if(true, v, at, values); }
