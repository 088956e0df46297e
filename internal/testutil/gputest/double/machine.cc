// A multiprocessor, after the PTX manual. Each thread is a fiber. One warp at a time runs from
// barrier to barrier, and its lanes take turns from one warp-wide instruction to the next.
//
// It is as unkind as the rules allow. Shared memory starts as garbage. An asynchronous copy spoils
// its destination at once, and lands only when it is waited for. The order of warps and lanes turns
// round at each barrier. A broken rule aborts the process.
//
// If DOUBLE_COUNTS names a file, each launch adds a line: the kernel, its requests to dynamic shared
// memory and their bank conflicts, and then the bytes used and the sectors touched in tensors, and
// in the constants that are read ahead of an mma. DOUBLE_FAIL=mma has that instruction give wrong sums.

#undef _FORTIFY_SOURCE // which forbids a longjmp to another stack
#include <algorithm>
#include <deque>
#include <setjmp.h>
#include <ucontext.h>
#include <vector>

#include "call.h"
#include "machine.h"

namespace {

#define INSIST(rule) \
	if (!(rule)) fprintf(stderr, "thread %u of group %u in %s breaks the rule %s\n", thread.x, block.x, launch->name, #rule), abort()

enum State { RUNNABLE, AT_LDMATRIX, AT_MMA, AT_BARRIER, DONE };

// An Access is one lane's part in a request. It has no bytes if its predicate was false.
struct Access {
	bool shared;
	uintptr_t address;
	int bytes;
};

struct Copy {
	uint32_t to;
	const void *from;
	int bytes, copied;
};

struct Traffic {
	long bytes, sectors;
};

struct Fiber {
	jmp_buf resumption;
	bool started, awaited;
	State state;
	// The operands of the warp-wide instruction that it has come to.
	const char *instruction;
	uint32_t *d, address;
	const uint32_t *a, *b;
	int a_registers, b_registers;

	std::deque<std::vector<Copy>> committed;
	std::vector<Copy> uncommitted;
	std::vector<Access> accesses; // since the warp last converged
	Traffic constants; // in a warp's first fiber: what the warp has read since its last mma
	alignas(16) char stack[64 << 10];
};

struct Counts {
	long requests, conflicts;
	Traffic tensors, constants;
};

// A Shape is what the name of an mma says.
struct Shape {
	int m, n, k;
	char d[8], a[8], b[8];
};

float from_half(uint16_t bits) { return __builtin_bit_cast(_Float16, bits); }

// Returns element i of a fragment, whose first register holds the first elements from its low bits up.
double element(const char *type, const uint32_t *registers, int i) {
	if (type[0] == 't') return __builtin_bit_cast(float, registers[i] & 0xffffe000); // TF32 ignores the low 13 bits
	if (type[0] == 'f') return from_half(registers[i / 2] >> i % 2 * 16);
	const uint8_t byte = registers[i / 4] >> i % 4 * 8;
	return type[0] == 'u' ? byte : (int8_t)byte;
}

struct Multiprocessor : Machine {
	Fiber fibers[1024], *running;
	jmp_buf scheduler;
	const Launch *launch;
	const uint64_t *arguments;
	std::vector<char> shared;
	bool counting, faulty;
	Counts counts;

	void suspend(State state) {
		running->state = state;
		if (_setjmp(running->resumption) == 0) _longjmp(scheduler, 1);
	}

	void resume(unsigned t);
	void run_group();
	State run_warp(unsigned first, bool backward);
	void execute_ldmatrix(Fiber *warp);
	void execute_mma(Fiber *warp);
	void count_requests(Fiber *warp);
	void count_shared(const Access *lanes, int count);
	void count_global(Fiber *warp, const Access *lanes);

	bool in_arena(const void *address) const { return address >= launch->arena && address < launch->arena_end; }

	char *shared_at(uint32_t address, int bytes) {
		INSIST(address % bytes == 0 && address + (size_t)bytes <= shared.size());
		return &shared[address];
	}

	void note(bool in_shared, uintptr_t address, int bytes) {
		if (counting) running->accesses.push_back({in_shared, address, bytes});
	}

	void barrier() override { suspend(AT_BARRIER); }

	void grid_control(const char *action) override {
		INSIST(launch->entry->architecture >= 90);
		running->awaited |= strcmp(action, "wait") == 0;
	}

	bool predicate(bool holds) override { return note(false, 0, 0), holds; }

	void *access(const void *address, int bytes) override {
		INSIST(!launch->overlaps || running->awaited || !in_arena(address));
		if (counting) running->accesses.back() = {false, (uintptr_t)address, bytes};
		return (void *)address;
	}

	void store_shared(uint32_t to, const uint32_t *words, int bytes) override { note(true, to, bytes), memcpy(shared_at(to, bytes), words, bytes); }
	void load_shared(uint32_t *words, uint32_t from, int bytes) override { note(true, from, bytes), memcpy(words, shared_at(from, bytes), bytes); }

	void copy_async(uint32_t to, const void *from, int bytes, int copied) override {
		INSIST(launch->entry->architecture >= 80 && (bytes == 4 || bytes == 8 || bytes == 16) && copied <= bytes && (uintptr_t)from % bytes == 0);
		if (predicate(copied > 0)) access(from, copied);
		note(true, to, bytes);
		memset(shared_at(to, bytes), 0xff, bytes);
		running->uncommitted.push_back({to, from, bytes, copied});
	}

	void commit_copies() override {
		INSIST(launch->entry->architecture >= 80);
		running->committed.emplace_back().swap(running->uncommitted);
	}

	void await_copies(int pending) override {
		for (auto &groups = running->committed; (int)groups.size() > pending; groups.pop_front()) {
			for (const Copy &c : groups.front()) memcpy(memset(shared_at(c.to, c.bytes), 0, c.bytes), c.from, c.copied);
		}
	}

	void ldmatrix(const char *options, uint32_t *registers, uint32_t from) override {
		running->instruction = options, running->d = registers, running->address = from;
		suspend(AT_LDMATRIX);
	}

	void mma(const char *shape, int a_registers, int b_registers, void *d, const uint32_t *a, const uint32_t *b) override {
		Fiber &f = *running;
		f.instruction = shape, f.a_registers = a_registers, f.b_registers = b_registers, f.d = (uint32_t *)d, f.a = a, f.b = b;
		suspend(AT_MMA);
	}
} processor;

// A fiber is made once, and runs one thread after another.
void Multiprocessor::resume(unsigned t) {
	thread.x = t, running = &fibers[t];
	if (_setjmp(scheduler) != 0) return;
	if (running->started) _longjmp(running->resumption, 1);
	ucontext_t context;
	getcontext(&context);
	context.uc_stack.ss_sp = running->stack, context.uc_stack.ss_size = sizeof running->stack;
	makecontext(&context, [] {
		for (;;) processor.launch->entry->run_thread(&processor, processor.arguments), processor.suspend(DONE);
	}, 0);
	running->started = true;
	setcontext(&context);
}

// Lanes 8i to 8i + 7 give the addresses of the rows of matrix i. Register i of lane 4g + t receives
// elements 2t and 2t + 1 of its row g, or with .trans of its column g.
void Multiprocessor::execute_ldmatrix(Fiber *warp) {
	INSIST(launch->entry->architecture >= 75);
	const bool transposes = strcmp(warp->instruction, ".trans") == 0;
	for (int i = 0; i < 4; i++) {
		uint16_t matrix[8][8];
		Access rows[8];
		for (int row = 0; row < 8; row++) {
			rows[row] = {true, warp[8 * i + row].address, 16};
			memcpy(matrix[row], shared_at(rows[row].address, 16), 16);
		}
		if (counting) count_shared(rows, 8);
		for (int lane = 0; lane < 32; lane++) {
			const auto at = [&](int e) -> uint32_t { return transposes ? matrix[lane % 4 * 2 + e][lane / 4] : matrix[lane / 4][lane % 4 * 2 + e]; };
			warp[lane].d[i] = at(0) | at(1) << 16;
		}
	}
}

// The manual's fragments, for every shape here, with p elements to a register and lane 4g + t:
//   a[i] is row g + 8 * (i / p % (m / 8)), and column p * t + i % p + 4p * (i / p / (m / 8));
//   b[i] is row p * t + i % p + 4p * (i / p), and column g;
//   d[i] is row g + 8 * (i / 2), and column 2t + i % 2.
void Multiprocessor::execute_mma(Fiber *warp) {
	static const struct { const char *name; int architecture; } known[] = {
		{"m16n8k8.row.col.f32.f16.f16.f32", 75}, {"m8n8k16.row.col.s32.s8.s8.s32", 75}, {"m8n8k16.row.col.s32.u8.s8.s32", 75},
		{"m16n8k16.row.col.f32.f16.f16.f32", 80}, {"m16n8k8.row.col.f32.tf32.tf32.f32", 80},
		{"m16n8k32.row.col.s32.s8.s8.s32", 80}, {"m16n8k32.row.col.s32.u8.s8.s32", 80},
	};
	INSIST(std::any_of(std::begin(known), std::end(known),
		[&](auto k) { return strcmp(k.name, warp->instruction) == 0 && launch->entry->architecture >= k.architecture; }));
	Shape s;
	sscanf(warp->instruction, "m%dn%dk%d.row.col.%7[^.].%7[^.].%7[^.]", &s.m, &s.n, &s.k, s.d, s.a, s.b);
	const int p = s.a[0] == 't' ? 1 : s.a[0] == 'f' ? 2 : 4, halves = s.m / 8;
	INSIST(32 * p * warp->a_registers == s.m * s.k && 32 * p * warp->b_registers == s.k * s.n);

	counts.constants.bytes += warp->constants.bytes, counts.constants.sectors += warp->constants.sectors;
	warp->constants = {};

	double a[16][32], b[8][32]; // b is transposed
	for (int lane = 0; lane < 32; lane++) {
		const int g = lane / 4, t = lane % 4;
		for (int i = 0; i < p * warp->a_registers; i++) a[g + 8 * (i / p % halves)][p * t + i % p + 4 * p * (i / p / halves)] = element(s.a, warp[lane].a, i);
		for (int i = 0; i < p * warp->b_registers; i++) b[g][p * t + i % p + 4 * p * (i / p)] = element(s.b, warp[lane].b, i);
	}
	for (int lane = 0; lane < 32; lane++) {
		for (int i = 0; i < 2 * halves; i++) {
			double sum = faulty;
			for (int k = 0; k < s.k; k++) sum += a[lane / 4 + 8 * (i / 2)][k] * b[lane % 4 * 2 + i % 2][k];
			uint32_t &d = warp[lane].d[i];
			d = s.d[0] == 'f' ? __builtin_bit_cast(uint32_t, (float)(__builtin_bit_cast(float, d) + sum)) : d + (int32_t)sum;
		}
	}
}

// Shared memory serves 128 bytes at a time. Each further word that they need of one bank is a conflict.
void Multiprocessor::count_shared(const Access *lanes, int count) {
	std::vector<uintptr_t> words;
	for (int i = 0; i < count; i++) {
		for (int byte = 0; byte < lanes[i].bytes; byte += 4) words.push_back((lanes[i].address + byte) / 4);
	}
	std::sort(words.begin(), words.end());
	words.erase(std::unique(words.begin(), words.end()), words.end());
	int banks[32] = {}, deepest = 1;
	for (uintptr_t word : words) deepest = std::max(deepest, ++banks[word % 32]);
	counts.requests++, counts.conflicts += deepest - 1;
}

void Multiprocessor::count_global(Fiber *warp, const Access *lanes) {
	std::vector<uintptr_t> bytes;
	for (int i = 0; i < 32; i++) {
		for (int byte = 0; byte < lanes[i].bytes; byte++) bytes.push_back(lanes[i].address + byte);
	}
	std::sort(bytes.begin(), bytes.end());
	for (size_t i = 0; i < bytes.size(); i++) {
		Traffic &traffic = in_arena((void *)bytes[i]) ? counts.tensors : warp->constants;
		traffic.bytes += i == 0 || bytes[i] != bytes[i - 1];
		traffic.sectors += i == 0 || bytes[i] / 32 != bytes[i - 1] / 32;
	}
}

// The nth access of each lane belongs to one request. That holds as long as a warp takes no branch apart.
void Multiprocessor::count_requests(Fiber *warp) {
	for (size_t n = 0; n < warp->accesses.size(); n++) {
		Access lanes[32] = {};
		for (int i = 0; i < 32; i++) {
			if (n < warp[i].accesses.size() && warp[i].accesses[n].shared == warp->accesses[n].shared) lanes[i] = warp[i].accesses[n];
		}
		if (!lanes->shared) count_global(warp, lanes);
		else for (int i = 0; i < 32; i += 128 / lanes->bytes) count_shared(lanes + i, 128 / lanes->bytes);
	}
	for (int i = 0; i < 32; i++) warp[i].accesses.clear();
}

// Returns AT_BARRIER or DONE.
State Multiprocessor::run_warp(unsigned first, bool backward) {
	for (Fiber *warp = fibers + first;;) {
		for (unsigned i = 0; i < 32; i++) resume(first + (backward ? 31 - i : i));
		for (unsigned i = 0; i < 32; i++) {
			const bool converged = warp[i].state == warp->state && (warp->state >= AT_BARRIER || warp[i].instruction == warp->instruction);
			INSIST(converged);
		}
		if (counting) count_requests(warp);
		if (warp->state == DONE) warp->constants = {};
		if (warp->state == AT_LDMATRIX) execute_ldmatrix(warp);
		else if (warp->state == AT_MMA) execute_mma(warp);
		else return warp->state;
	}
}

void Multiprocessor::run_group() {
	shared.assign(launch->shared_bytes, 0xff);
	for (unsigned t = 0; t < launch->threads; t++) fibers[t].awaited = false, fibers[t].committed.clear(), fibers[t].uncommitted.clear();
	const unsigned warps = launch->threads / 32;
	State state = RUNNABLE;
	for (bool backward = false; state != DONE; backward = !backward) {
		state = run_warp(32 * (backward ? warps - 1 : 0), backward);
		for (unsigned w = 1; w < warps; w++) {
			const bool all_reach_the_barrier = run_warp(32 * (backward ? warps - 1 - w : w), backward) == state;
			INSIST(all_reach_the_barrier);
		}
	}
	// A kernel that ends without waiting would let the next one overtake the one ahead of it.
	INSIST(!launch->overlaps || fibers[0].awaited);
}

} // namespace

void run(const Launch &launch, const uint64_t *arguments) {
	const char *path = getenv("DOUBLE_COUNTS"), *victim = getenv("DOUBLE_FAIL");
	Multiprocessor &p = processor;
	p.launch = &launch, p.arguments = arguments, p.counts = {};
	p.counting = path != nullptr, p.faulty = victim != nullptr && strcmp(victim, "mma") == 0;
	for (p.block.x = 0; p.block.x < launch.groups; p.block.x++) p.run_group();
	if (FILE *file = p.counting ? fopen(path, "a") : nullptr) {
		const Counts &c = p.counts;
		fprintf(file, "%s %ld %ld %ld %ld %ld %ld\n", launch.name, c.requests, c.conflicts, c.tensors.bytes, c.tensors.sectors, c.constants.bytes, c.constants.sectors);
		fclose(file);
	}
}
