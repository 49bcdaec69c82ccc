#include "daemon/worker/engines/x86/translate/obstacles.h"

#include "common/x86/xsave.h"
#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/ptrace/state/rseq.h"

#include <asm/prctl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Linux 6.6. */
#define ARCH_SHSTK_ENABLE 0x5001

/* Translated calls and returns are pushes and jumps, which a shadow stack would not follow. */
static const char has_shadow_stack[] = "it has a shadow stack";

static uint32_t key_rights(const struct thread *thread)
{
	const struct x86_xsave_layout *layout = x86_xsave_layout();
	uint32_t rights = 0, at = layout->offsets[XSAVE_KEYS];

	if (!(layout->enabled >> XSAVE_KEYS & 1))
		return 0;

	g_autofree uint8_t *area = g_malloc(x86_xsave_size());

	if (x86_read_xsave(thread->tid, area) >= at + sizeof(rights))
		memcpy(&rights, area + at, sizeof(rights));
	return rights;
}

const char *obstacle_in_registers(const struct thread *thread)
{
	const struct user_regs_struct *regs = &thread->regs;

	if (regs->gs || (regs->gs_base && !is_slots_address(regs->gs_base)))
		return OBSTACLE_GS;
	if (rseq_of(thread)->is_hidden)
		return "it keeps its rseq area in an unusual place, which Linux before 5.13 does "
		       "not tell (launching it with trace-attach would show it)";
	return denies_our_key(key_rights(thread)) ? OBSTACLE_KEY : NULL;
}

const char *obstacle_in_thread(const struct thread *thread)
{
	const char *obstacle = thread->stop == STOP_NONE ? NULL : obstacle_in_registers(thread);
	struct task_status status;

	if (obstacle)
		return obstacle;
	if (procfs_read_status(thread, &status) && status.shadow_stack)
		return has_shadow_stack;
	return inject_obstacle(thread);
}

const char *obstacle_in_call(struct thread *thread)
{
	const struct call *call = &thread->call;
	const uint64_t *a = call->arguments;

	if (call->is_compat)
		return NULL;
	if (call->number == SYS_arch_prctl && (int)a[0] == ARCH_SET_GS && a[1])
		return OBSTACLE_GS;
	if (call->number == SYS_arch_prctl && (int)a[0] == ARCH_SHSTK_ENABLE)
		return has_shadow_stack;
	if (call->number == SYS_prctl && (int)a[0] == PR_SET_TSC && a[1] == PR_TSC_SIGSEGV)
		return "it turns the time stamp counter off";
	return inject_obstacle_ahead(thread);
}

static bool is_at_clock_reading(const struct thread *thread, const struct shared_memory *memory)
{
	const uint8_t *code = memory->code + (thread->kernel_regs.rip - memory->address);

	return memcmp(code, "\x0f\x01\xf9", 3) == 0 || memcmp(code, "\x0f\x31", 2) == 0;
}

static bool stack_lacks_room(const struct thread *thread, uint64_t address,
			     const struct shared_memory *memory)
{
	const struct region *above = maps_next(&thread->space->maps, address);

	return above && strcmp(above->mapping.path, "[stack]") == 0 &&
	       thread->regs.rsp - RED_ZONE - PAGE_BYTES <= address &&
	       address_space_left(thread) <
		       MIN(above->mapping.start - address + PAGE_BYTES, shared_memory_size(memory));
}

const char *obstacle_in_signal(const struct thread *thread, const siginfo_t *signal,
			       const struct shared_memory *memory)
{
	uint64_t address = (uintptr_t)signal->si_addr;

	/* Before Linux 6.4 nothing else tells of one that was turned on unseen. */
	if (signal->si_signo == SIGSYS && signal->si_code == CODE_USER_DISPATCH &&
	    shared_memory_overlaps(memory, (uintptr_t)signal->si_call_addr, 1))
		return OBSTACLE_DISPATCH;
	if (signal->si_signo != SIGSEGV)
		return NULL;
	if (signal->si_code == SEGV_PKUERR && shared_memory_overlaps(memory, address, 1))
		return OBSTACLE_KEY;
	if (signal->si_code == SI_KERNEL && is_at_clock_reading(thread, memory))
		return OBSTACLE_CLOCK;
	if (signal->si_code == SEGV_MAPERR && stack_lacks_room(thread, address, memory))
		return "its stack needs the address space that ulimit -v leaves";
	return NULL;
}
