// What a kernel that was compiled for the host asks of the multiprocessor that machine.cc emulates.

#pragma once
#include <stdint.h>

struct Machine {
	struct { unsigned x; } thread, block;

	virtual void barrier() = 0;
	virtual void grid_control(const char *action) = 0;
	// An access to global memory is a predicate and then, if that holds, an access.
	virtual bool predicate(bool holds) = 0;
	virtual void *access(const void *address, int bytes) = 0;

	// Addresses in dynamic shared memory count from its start.
	virtual void store_shared(uint32_t to, const uint32_t *words, int bytes) = 0;
	virtual void load_shared(uint32_t *words, uint32_t from, int bytes) = 0;
	virtual void copy_async(uint32_t to, const void *from, int bytes, int copied) = 0;
	virtual void commit_copies() = 0;
	virtual void await_copies(int pending) = 0;

	// These return once the whole warp has come to them. The strings are those of the instruction.
	virtual void ldmatrix(const char *options, uint32_t *registers, uint32_t from) = 0;
	virtual void mma(const char *shape, int a_registers, int b_registers, void *d, const uint32_t *a, const uint32_t *b) = 0;
};

// A kernel exports one of these under its name and _entry.
struct Entry {
	void (*run_thread)(Machine *, const uint64_t *arguments);
	int arity, max_threads, architecture;
};

struct Launch {
	const char *name;
	const Entry *entry;
	unsigned groups, threads, shared_bytes;
	// overlaps says that the launch ahead of this one may still be running.
	bool overlaps;
	// The allocation that holds the tensors.
	const char *arena, *arena_end;
};

void run(const Launch &launch, const uint64_t *arguments);
