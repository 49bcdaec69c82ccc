/* Keep these in step with the calls that daemon/target and daemon/engines inject. */
#include "client/attach/injected_calls.h"

#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#define TRY(name, ...)                                            \
	({                                                        \
		long result = syscall(SYS_##name, ##__VA_ARGS__); \
		if (result == -1)                                 \
			return #name;                             \
		result;                                           \
	})

const char *try_injected_calls(void)
{
	int shared = MAP_SHARED | MAP_FIXED_NOREPLACE | MAP_NORESERVE, tsc;
	long fd = TRY(memfd_create, "tracerd", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	/* A free address. */
	long place = TRY(mmap, NULL, 2 * PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	TRY(munmap, place, 2 * PAGE_SIZE);
	TRY(mmap, place, PAGE_SIZE, PROT_READ | PROT_EXEC, shared, fd, 0);
	TRY(mmap, place + PAGE_SIZE, PAGE_SIZE, PROT_READ | PROT_WRITE, shared, fd, 0);
	TRY(madvise, place, 2 * PAGE_SIZE, MADV_DONTFORK);
	TRY(madvise, place, 2 * PAGE_SIZE, MADV_DONTDUMP);
	TRY(mremap, place + PAGE_SIZE, PAGE_SIZE, PAGE_SIZE, 0);
	TRY(munlock, place, PAGE_SIZE);
	TRY(close, fd);
	TRY(getpid);
	TRY(prctl, PR_GET_TSC, &tsc, 0, 0, 0);
	TRY(rt_sigprocmask, SIG_SETMASK, NULL, NULL, sizeof(long));
	TRY(rt_sigaction, SIGTRAP, NULL, NULL, sizeof(long));
	return NULL;
}
