/* under_filter allow|kill|deny COMMAND...: runs it with that seccomp verdict on memfd_create. */
#include "target.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

int main(int argc, char **argv)
{
	CHECK(argc > 2);

	uint32_t verdict = strcmp(argv[1], "allow") == 0  ? SECCOMP_RET_ALLOW
			   : strcmp(argv[1], "kill") == 0 ? SECCOMP_RET_KILL_PROCESS
							  : SECCOMP_RET_ERRNO | EPERM;
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		    &(struct sock_fprog){COUNT(filter), filter}) == 0);
	execvp(argv[2], argv + 2);
	return 127;
}
