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

static void do_nothing(int number)
{
	(void)number;
}

static const char *try_sigreturn(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTRAP);
	if (sigaction(SIGTRAP, &(struct sigaction){.sa_handler = do_nothing}, NULL) < 0)
		return "rt_sigaction";
	return sigprocmask(SIG_UNBLOCK, &set, NULL) == 0 && raise(SIGTRAP) == 0 ? NULL
										: "rt_sigreturn";
}

const char *try_injected_calls(void)
{
	int shared = MAP_SHARED | MAP_FIXED_NOREPLACE, tsc;
	long fd = TRY(memfd_create, "tracerd", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	/* A free address. */
	long place = TRY(mmap, NULL, 2 * PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	TRY(munmap, place, 2 * PAGE_SIZE);
	TRY(mmap, place, PAGE_SIZE, PROT_READ | PROT_EXEC, shared, fd, 0);
	TRY(mmap, place + PAGE_SIZE, PAGE_SIZE, PROT_READ | PROT_WRITE, shared, fd, 0);
	TRY(madvise, place, 2 * PAGE_SIZE, MADV_DONTFORK);
	TRY(madvise, place, 2 * PAGE_SIZE, MADV_DONTDUMP);
	TRY(close, fd);
	TRY(getpid);
	TRY(prctl, PR_GET_TSC, &tsc, 0, 0, 0);
	return try_sigreturn();
}
