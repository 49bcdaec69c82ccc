#include "daemon/engines/translate/obstacles.h"

#include "common/cleanup.h"
#include "daemon/target/inject.h"
#include "daemon/target/procfs.h"

#include <asm/prctl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Linux 6.6. */
#define ARCH_SHSTK_ENABLE 0x5001

static const char uses_gs[] = "it uses the GS segment";
/* Translated calls and returns are pushes and jumps, which a shadow stack would not follow. */
static const char has_shadow_stack[] = "it has a shadow stack";

const char *obstacle_in_registers(const struct thread *thread)
{
	const struct user_regs_struct *regs = &thread->regs;

	return regs->gs || (regs->gs_base && !is_slots_address(regs->gs_base)) ? uses_gs : NULL;
}

const char *obstacle_in_thread(const struct thread *thread)
{
	struct task_status status;

	if (thread->stop != STOP_NONE && obstacle_in_registers(thread))
		return uses_gs;
	if (procfs_read_status(thread, &status) && status.shadow_stack)
		return has_shadow_stack;
	return inject_obstacle(thread);
}

static bool touches_our_memory(const struct call *call, const struct shared_memory *memory)
{
	const uint64_t *a = call->arguments;

	switch (call->number) {
	case SYS_mmap:
		return a[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE) &&
		       shared_memory_overlaps(memory, a[0], a[1]);
	case SYS_mremap:
		return shared_memory_overlaps(memory, a[0], a[1]) ||
		       (a[3] & MREMAP_FIXED && shared_memory_overlaps(memory, a[4], a[2]));
	case SYS_munmap:
	case SYS_mprotect:
	case SYS_pkey_mprotect:
	case SYS_madvise:
		return shared_memory_overlaps(memory, a[0], a[1]);
	default:
		return false;
	}
}

/* mlockall counts all of the address space against the limit, and ours could tip it over. */
static bool may_lock_any_amount(const struct thread *thread)
{
	g_autoptr(FILE) limits = procfs_open(thread, "limits");
	g_autofree char *line = NULL;
	size_t capacity = 0;
	struct task_status status;

	while (limits && getline(&line, &capacity, limits) > 0)
		if (g_str_has_prefix(line, "Max locked memory") &&
		    g_str_has_prefix(g_strchug(line + strlen("Max locked memory")), "unlimited"))
			return true;
	return procfs_read_status(thread, &status) && status.capabilities & UINT64_C(1)
										    << CAP_IPC_LOCK;
}

const char *obstacle_in_call(const struct thread *thread, const struct shared_memory *memory)
{
	const struct call *call = &thread->call;
	const uint64_t *a = call->arguments;

	if (call->i386)
		return NULL;
	if (call->number == SYS_arch_prctl && (int)a[0] == ARCH_SET_GS && a[1])
		return uses_gs;
	if (call->number == SYS_arch_prctl && (int)a[0] == ARCH_SHSTK_ENABLE)
		return has_shadow_stack;
	if (call->number == SYS_prctl && (int)a[0] == PR_SET_TSC && a[1] == PR_TSC_SIGSEGV)
		return "it turns the time stamp counter off";
	if (call->number == SYS_mlockall && a[0] & MCL_CURRENT && !may_lock_any_amount(thread))
		return "it locks all its memory, and the code cache would count against its limit";
	if (touches_our_memory(call, memory))
		return "it wants the addresses where the code cache is";
	return inject_obstacle_ahead(call);
}
