// Tensor cores and the copies that feed them. This is CUDA C++, and for no other API.
// An address in shared memory is a u32.

#ifdef __CUDACC_RTC__ // a host compiler brings its own
#define MMA_4_2(shape, r, d, a, b) asm volatile("mma.sync.aligned." shape " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
	: "+" r((d)[0]), "+" r((d)[1]), "+" r((d)[2]), "+" r((d)[3]) : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"((b)[0]), "r"((b)[1]))
#define MMA_2_1(shape, r, d, a, b) asm volatile("mma.sync.aligned." shape " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};" \
	: "+" r((d)[0]), "+" r((d)[1]), "+" r((d)[2]), "+" r((d)[3]) : "r"((a)[0]), "r"((a)[1]), "r"((b)[0]))
#define MMA_1_1(shape, r, d, a, b) asm volatile("mma.sync.aligned." shape " {%0,%1}, {%2}, {%3}, {%0,%1};" \
	: "+" r((d)[0]), "+" r((d)[1]) : "r"((a)[0]), "r"((b)[0]))

#define LDMATRIX(options, r, from) asm volatile("ldmatrix.sync.aligned.m8n8.x4" options ".shared.b16 {%0,%1,%2,%3}, [%4];" \
	: "=r"((r)[0]), "=r"((r)[1]), "=r"((r)[2]), "=r"((r)[3]) : "r"(from) : "memory")

// Copies the first of so many BYTES, and zeros for the rest. Only a whole 16 may go around L1.
template <int BYTES> INLINE void copy_async(u32 to, const u8 *from, int copied) {
	if (BYTES == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(copied) : "memory");
	else asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(BYTES), "r"(copied) : "memory");
}

INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until no more than so many of this thread's groups are PENDING. Others see the bytes after a barrier.
template <int PENDING> INLINE void await_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }

template <int BYTES> INLINE void store_shared(u32 to, const u32 *w) {
	if (BYTES == 16) asm volatile("st.shared.v4.b32 [%0], {%1,%2,%3,%4};" ::"r"(to), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]) : "memory");
	if (BYTES == 8) asm volatile("st.shared.v2.b32 [%0], {%1,%2};" ::"r"(to), "r"(w[0]), "r"(w[1]) : "memory");
	if (BYTES == 4) asm volatile("st.shared.b32 [%0], %1;" ::"r"(to), "r"(w[0]) : "memory");
}

INLINE void load_shared_16(u32 *w, u32 from) {
	asm volatile("ld.shared.v4.b32 {%0,%1,%2,%3}, [%4];" : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]) : "r"(from) : "memory");
}

INLINE u32 dynamic_shared() {
	extern __shared__ __align__(128) u8 dynamic[];
	return (u32)__cvta_generic_to_shared(dynamic);
}

INLINE u32 to_tf32(u32 bits) {
	asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(as_float(bits)));
	return bits;
}
#endif

enum { HAS_ASYNC_COPIES = __CUDA_ARCH__ >= 800 };

// Each of these adds 16 pixels by 32 bytes, times 32 bytes by 8 channels, to d. Thread 4g + t holds
// word t of: pixels g and g + 8 in a[0] and a[1], and their second 16 bytes in a[2] and a[3];
// channel g in b[0] and b[1]. Its sums are channels 2t and 2t + 1 of pixel g, and then of pixel g + 8.
// Turing has only smaller shapes, which take the same registers a part at a time.

INLINE void multiply(int type, float *d, const u32 *a, const u32 *b) {
#if __CUDA_ARCH__ >= 800
	if (type == F32) MMA_4_2("m16n8k8.row.col.f32.tf32.tf32.f32", "f", d, a, b);
	if (type == F16) MMA_4_2("m16n8k16.row.col.f32.f16.f16.f32", "f", d, a, b);
#else
	FOR(k, 2) MMA_2_1("m16n8k8.row.col.f32.f16.f16.f32", "f", d, a + 2 * k, b + k);
#endif
}

INLINE void multiply(int type, u32 *d, const u32 *a, const u32 *b) {
#if __CUDA_ARCH__ >= 800
	if (type == I8) MMA_4_2("m16n8k32.row.col.s32.s8.s8.s32", "r", d, a, b);
	if (type == U8) MMA_4_2("m16n8k32.row.col.s32.u8.s8.s32", "r", d, a, b);
#else
	FOR(k, 2) FOR(m, 2) {
		if (type == I8) MMA_1_1("m8n8k16.row.col.s32.s8.s8.s32", "r", d + 2 * m, a + 2 * k + m, b + k);
		if (type == U8) MMA_1_1("m8n8k16.row.col.s32.u8.s8.s32", "r", d + 2 * m, a + 2 * k + m, b + k);
	}
#endif
}

INLINE u32 bits_of(float x) { return as_uint(x); }
INLINE u32 bits_of(u32 x) { return x; }
INLINE void add_bits(float &sum, u32 bits) { sum += as_float(bits); }
INLINE void add_bits(u32 &sum, u32 bits) { sum += bits; }

// Returns where a byte of a row lies in a tile. The 16-byte chunks of each row are permuted by the
// row's low three bits, reversed. No two then share a bank among one chunk of 8 neighbouring rows,
// as ldmatrix reads them, or among 2 chunks of 4 rows or 4 chunks of 2, as copies write them.
template <int ROW_BYTES> INLINE u32 swizzled(u32 row, u32 byte) {
	const u32 reversed = (row & 1) << 2 | (row & 2) | (row & 4) >> 2;
	return row * ROW_BYTES + (byte ^ reversed * 16 % ROW_BYTES);
}

// Where an access reads, unless it is in the padding.
struct Source {
	bool present;
	u32 position;
};

// A TileCopy brings ROWS rows of ROW_BYTES into shared memory, ACCESS bytes at a time. Neighbouring
// threads share RUN bytes of a row, and then go down the rows. Where cp.async cannot serve, the bytes
// wait in registers between fetch and deposit.
template <int GROUP_THREADS, int ROWS, int ROW_BYTES, int ACCESS, int RUN> struct TileCopy {
	enum {
		ASYNC = HAS_ASYNC_COPIES && ACCESS >= 4,
		UNIT = ACCESS < 4 ? 4 : ACCESS,
		ALONG = RUN / UNIT,
		DOWN = GROUP_THREADS / ALONG < ROWS ? GROUP_THREADS / ALONG : ROWS,
		// The bytes of a row that all the threads cover at once.
		SWEEP = GROUP_THREADS / DOWN * UNIT,
		THREAD_ROWS = ROWS / DOWN,
		THREAD_COLUMNS = CEIL_DIV(ROW_BYTES, SWEEP),
	};
	u32 first_row, first_byte;
	u32 held[THREAD_COLUMNS][THREAD_ROWS][UNIT / 4];

	METHOD TileCopy(u32 thread) : first_row(thread / ALONG % DOWN), first_byte(thread % ALONG * UNIT + thread / (ALONG * DOWN) * RUN) {}
	METHOD u32 row(int i) const { return first_row + i * DOWN; }
	METHOD u32 byte(int j) const { return first_byte + j * SWEEP; }
	METHOD u32 offset(int i, int j) const { return swizzled<ROW_BYTES>(first_row, byte(j)) + i * DOWN * ROW_BYTES; }
	// A small tile leaves whole warps with nothing to copy.
	METHOD bool idle() const { return SWEEP > ROW_BYTES && first_byte >= ROW_BYTES; }

	// locate(i, e) gives the Source of element e in this thread's row i. The padding reads as the
	// view's fill, of which fills has 16 bytes.
	template <class Locate> METHOD void fetch(u32 tile, View v, const u8 *fills, Locate locate) {
		if (idle()) return;
		FOR(j, THREAD_COLUMNS) FOR(i, THREAD_ROWS) FOR(part, UNIT / ACCESS) {
			const Source s = locate(i, byte(j) / v.size + part * v.width);
			const u8 *from = element(v, s.position);
			if (ASYNC) {
				if (v.fill == 0) copy_async<UNIT>(tile + offset(i, j), from, s.present ? UNIT : 0);
				else copy_async<UNIT>(tile + offset(i, j), s.present ? from : fills, UNIT);
				continue;
			}
			uint4 got = filled_piece(v);
			if (PREDICATE(s.present)) got = read_piece(v, from);
			u32 words[4];
			unpack4(words, got);
			if (part == 0) FOR(w, UNIT / 4) held[j][i][w] = words[w];
			else held[j][i][0] |= words[0] << 8 * ACCESS * part;
		}
	}

	// Fills a tile whose elements are computed, in place of fetch and deposit. produce(words, i, e) gives the unit from element e
	// on in this thread's row i. Each is so much code, and takes so many registers, that few are unrolled.
	template <class Produce> METHOD void compute(u32 tile, int size, Produce produce) const {
		if (idle()) return;
		_Pragma("unroll 1") for (int j = 0; j < THREAD_COLUMNS; j++) _Pragma("unroll 2") for (int i = 0; i < THREAD_ROWS; i++) {
			u32 words[4];
			produce(words, i, byte(j) / size);
			store_shared<UNIT>(tile + offset(i, j), words);
		}
	}

	METHOD void deposit(u32 tile) const {
		if (ASYNC || idle()) return;
		FOR(j, THREAD_COLUMNS) FOR(i, THREAD_ROWS) store_shared<UNIT>(tile + offset(i, j), held[j][i]);
	}
};
