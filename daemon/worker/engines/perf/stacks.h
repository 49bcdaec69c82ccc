/*
 * Sends copies of stacks to the client, which unwinds them and writes TRACERD_NOTE_SNAPSHOT_STACK.
 * The topic is `stack`: {snapshot, pid, registers, stack}, the last two in base64.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* More would not fit in a message. */
#define SNAPSHOT_MAX_BYTES 32768

struct stacks;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);

/*
 * The id, from 1, of a snapshot with these registers and these bytes from regs->rsp upwards. One
 * that must unwind as an earlier one did gets that one's id, and is not sent.
 */
uint64_t stacks_snapshot(struct stacks *stacks, struct thread *thread,
			 const struct user_regs_struct *regs, const uint8_t *bytes, size_t size);
/* Call it when mappings may have changed since the last snapshot. */
void stacks_forget_mappings(struct stacks *stacks);
