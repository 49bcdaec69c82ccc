#include "common/bpf.h"

#include <errno.h>
#include <glib.h>
#include <seccomp.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

static struct sock_filter code[BPF_MAXINSNS];

/* libseccomp compiles the rules, so what they say is the expected result. */
static size_t compile_rules(void)
{
	void *rules = seccomp_init(SCMP_ACT_KILL_PROCESS);
	int file = memfd_create("filter", 0);

	seccomp_rule_add(rules, SCMP_ACT_ALLOW, SYS_getpid, 0);
	seccomp_rule_add(rules, SCMP_ACT_ERRNO(EPERM), SYS_memfd_create, 0);
	seccomp_rule_add(rules, SCMP_ACT_ALLOW, SYS_mmap, 1,
			 SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
	seccomp_rule_add(rules, SCMP_ACT_ALLOW, SYS_munmap, 1, SCMP_A0(SCMP_CMP_GT, 1ULL << 40, 0));
	assert_int_equal(seccomp_export_bpf(rules, file), 0);

	ssize_t size = pread(file, code, sizeof(code), 0);

	seccomp_release(rules);
	close(file);
	return size / sizeof(*code);
}

#define ARGUMENTS(...) ((const uint64_t[6]){__VA_ARGS__})

static void known_calls_get_their_rule(G_GNUC_UNUSED void **state)
{
	size_t length = compile_rules();
	const struct {
		uint32_t number, action;
		const uint64_t *arguments;
	} examples[] = {
		{SYS_getpid, SECCOMP_RET_ALLOW, NULL},
		{SYS_memfd_create, SECCOMP_RET_ERRNO, NULL},
		{SYS_close, SECCOMP_RET_KILL_PROCESS, ARGUMENTS(0)},
		{SYS_mmap, SECCOMP_RET_ALLOW, ARGUMENTS(0, 1, PROT_READ)},
		{SYS_mmap, SECCOMP_RET_KILL_PROCESS, ARGUMENTS(0, 1, PROT_READ | PROT_EXEC)},
		{SYS_mmap, SECCOMP_RET_KILL_PROCESS, NULL},
		{SYS_munmap, SECCOMP_RET_ALLOW, ARGUMENTS((1ULL << 40) + 1)},
		{SYS_munmap, SECCOMP_RET_KILL_PROCESS, ARGUMENTS(1ULL << 40)},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++)
		assert_int_equal(
			bpf_worst_action(code, length, examples[i].number, examples[i].arguments),
			examples[i].action);
}

static void what_is_not_known_is_the_worst(G_GNUC_UNUSED void **state)
{
	const struct sock_filter by_pc[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, instruction_pointer)),
		BPF_JUMP(BPF_JMP | BPF_JGT, 0x1000, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET, SECCOMP_RET_TRAP),
	};

	assert_int_equal(bpf_worst_action(by_pc, 4, SYS_getpid, NULL), SECCOMP_RET_TRAP);
	assert_int_equal(bpf_worst_action(by_pc, 3, SYS_getpid, NULL), SECCOMP_RET_KILL_PROCESS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_calls_get_their_rule),
		cmocka_unit_test(what_is_not_known_is_the_worst),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
