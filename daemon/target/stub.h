/*
 * The few instructions of ours that run in a target which has no code cache. They are written over
 * the end of the target's vdso, which lies past the vdso's code: it is padding, or section headers.
 * What they replace is put back after each use.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct space;

/* What the call stub restores if the worker is no longer there to do it. */
struct stub_data {
	uint64_t rax, rcx, r11, rdi, rsi, rdx, r10, r8, r9, rip, signal_mask;
	char text[24];
};

/* rbx points to it while the transfer stub runs. */
struct transfer_frame {
	uint64_t rbx, rip;
	uint64_t tally; /* the address of a 32-bit count: `result`, or one of the program's */
	uint64_t result, number, arguments[6];
};

/* The call stub makes a syscall, then restores the thread from the struct stub_data at its end. */
extern const uint8_t stub_call[], stub_call_data[];
/* The transfer stub makes a syscall, adds its result to the tally, and returns by the frame. */
extern const uint8_t stub_transfer[], stub_end[];

#define STUB_MAX_BYTES 256

/* Where a part of the stub lies in this space, or 0 if it has no vdso. */
uint64_t stub_address(const struct space *space, const uint8_t *part);
bool stub_contains(const struct space *space, uint64_t pc, const uint8_t *from, const uint8_t *to);
