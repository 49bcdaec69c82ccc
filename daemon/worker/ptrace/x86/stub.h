/*
 * The few instructions of ours that run in a target which has no code cache. They are written over
 * the end of the target's vdso, which lies past the vdso's code: it is padding, or section headers.
 * What they replace is put back after each use.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

#define STUB_MAX_BYTES 256

enum stub {
	/* Makes a syscall, then restores the thread by itself, should the worker not be there to.
	 */
	STUB_CALL,
	/* Makes a syscall, adds its result to a tally, and returns as the program's own call would.
	 */
	STUB_TRANSFER,
};

/* The transfer stub returns by this, which lies in the target. */
struct transfer_frame {
	uint64_t saved_register, pc;
	uint64_t tally; /* the address of a 32-bit count: `result`, or one of the program's */
	uint64_t result, number, arguments[SYSCALL_ARGUMENTS];
};

/* Where the stub lies in this space, or 0 if it has no vdso. */
uint64_t stub_address(const struct space *space, enum stub stub);
size_t stub_size(enum stub stub);
const uint8_t *stub_code(enum stub stub);
bool stub_contains(const struct space *space, uint64_t pc, enum stub stub);
bool stubs_contain(const struct space *space, uint64_t pc);

/* Makes the call stub's bytes, which lead to this state. Returns the offset of the text in them. */
size_t stub_make_call(uint8_t image[STUB_MAX_BYTES], const struct user_regs_struct *regs,
		      uint64_t signal_mask, const char *text);
/* Puts the thread after the call stub's syscall instruction. */
void stub_enter_call(struct thread *thread);
/* Finishes the work of a killed worker, if the thread was left inside the call stub. */
void stub_recover(struct thread *thread);

/* The register that points to the transfer_frame while the transfer stub runs. */
#define FRAME_OF(regs) ((regs).rbx)
/* Gives the thread the registers of the frame's call, as it returns. */
void stub_leave_transfer(struct thread *thread, const struct transfer_frame *frame);
