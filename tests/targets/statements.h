/*
 * For programs that state their own accesses. A probe is an instruction labelled "probe_NAME_%=".
 * The program lists the rows that its probes must have, and writes the list to stdout.
 */
#pragma once

#include "target.h"

#include <ucontext.h>

enum statement_kind {
	INSTR,
	READ,
	WRITE,
	PREFETCH,
	FLUSH
};

static struct statement {
	char probe[16];
	uint64_t kind, address, size;
} statements[1024];
static size_t statement_count;

static inline void state_ran(const char *probe)
{
	CHECK(statement_count < COUNT(statements) && strlen(probe) < sizeof(statements->probe));
	memcpy(statements[statement_count++].probe, probe, strlen(probe));
}

/* An access of the probe that ran last. */
static inline void state(enum statement_kind kind, const void *address, size_t size)
{
	CHECK(statement_count < COUNT(statements));
	statements[statement_count++] =
		(struct statement){.kind = kind, .address = (uintptr_t)address, .size = size};
}

static inline void state_lanes(enum statement_kind kind, const char *base, const int32_t *indices,
			       int scale, uint32_t mask, size_t size)
{
	for (; mask; mask &= mask - 1)
		state(kind, base + (int64_t)indices[__builtin_ctz(mask)] * scale, size);
}

static volatile int pages_opened;

/* A SIGSEGV handler. */
static inline void open_page(int number, siginfo_t *info, void *context)
{
	char *address = info->si_addr;

	(void)number, (void)context;
	CHECK(mprotect(address - (uintptr_t)address % PAGE, PAGE, PROT_READ | PROT_WRITE) == 0);
	pages_opened++;
}

static inline int run_and_state(const struct scenario *scenarios, size_t count, char **argv)
{
	checkpoint("ready");
	find_scenario(scenarios, count, argv[1])->run();

	ssize_t size = statement_count * sizeof(*statements);

	CHECK(write(STDOUT_FILENO, statements, size) == size);
	return 0;
}
