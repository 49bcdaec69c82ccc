#include "client/model/x86/syscall_names.h"

#include <glib.h>
#include <seccomp.h>

char *syscall_name(uint64_t number, enum tracerd_syscall_abi abi)
{
	uint32_t architecture = abi == TRACERD_ABI_I386 ? SCMP_ARCH_X86 : SCMP_ARCH_X86_64;
	/* libseccomp gives negative numbers to calls that an architecture lacks. */
	char *name = (int)number >= 0 ? seccomp_syscall_resolve_num_arch(architecture, (int)number)
				      : NULL;

	return name ? name : g_strdup_printf("syscall_%d", (int)number);
}
