/* bare_stepper STEPS COMMAND...: the least that a stepping tracer does, to compare ours with. */
#include "target.h"

#include <sys/ptrace.h>
#include <sys/user.h>

int main(int argc, char **argv)
{
	struct user_regs_struct registers;
	int status;

	CHECK(argc > 2);

	pid_t child = fork();

	if (child == 0) {
		CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
		return execv(argv[2], argv + 2);
	}
	CHECK(waitpid(child, &status, 0) == child);
	CHECK(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_EXITKILL) == 0);
	for (long left = atol(argv[1]); left > 0; left--) {
		CHECK(ptrace(PTRACE_GETREGS, child, NULL, &registers) == 0);
		CHECK(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) == 0);
		CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	}
	CHECK(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child);
	return 0;
}
