// The prelude for OpenCL C 1.2. It defines what cuda.cl does.

#pragma OPENCL FP_CONTRACT OFF

typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef long i64;

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double Coordinate;
#else
typedef float Coordinate;
#endif

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define RESTRICT restrict
#define THREAD ((u32)get_local_id(0))
#define GROUP ((u32)get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define READ_ONLY restrict
#define RELEASE_NEXT_LAUNCH
#define AWAIT_LAST_LAUNCH
#define PREDICATE(condition) (condition)
#define AT(type, address) (*(GLOBAL type *)(address))

INLINE u32 pick_byte(u32 low, u32 high, u32 pick) { return (pick & 4 ? high : low) >> (pick & 3) * 8 & 0xff; }

INLINE u32 pick_bytes(u32 low, u32 high, u32 picks) {
	return pick_byte(low, high, picks) | pick_byte(low, high, picks >> 4) << 8 |
		pick_byte(low, high, picks >> 8) << 16 | pick_byte(low, high, picks >> 12) << 24;
}

#ifdef cl_arm_integer_dot_product_int8
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
INLINE u32 dot4(u32 a, u32 b, u32 sum) { return sum + arm_dot(as_char4(a), as_char4(b)); }
#else
INLINE u32 dot4(u32 a, u32 b, u32 sum) {
	const char4 x = as_char4(a), y = as_char4(b);
	return sum + (x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w);
}
#endif

// Every device converts to and from half, even one that cannot compute in it.
INLINE float from_half(u16 bits) { return vload_half(0, (const half *)&bits); }

INLINE u16 to_half(float x) {
	u16 bits;
	vstore_half_rte(x, 0, (half *)&bits);
	return bits;
}

#ifdef __IMAGE_SUPPORT__
__constant sampler_t exact_texel = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

INLINE void load_texel(float *values, __read_only image2d_t texels, int column, int row) {
	const float4 texel = read_imagef(texels, exact_texel, (int2)(column, row));
	values[0] = texel.x, values[1] = texel.y, values[2] = texel.z, values[3] = texel.w;
}
#endif
