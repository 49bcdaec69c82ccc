#include "common/bpf.h"

#include <glib.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdbool.h>

/* Beside all 32-bit values. */
#define ANY UINT64_MAX

struct machine {
	bool is_reached;
	uint64_t a, x, memory[BPF_MEMWORDS];
};

static uint64_t join(uint64_t one, uint64_t other)
{
	return one == other ? one : ANY;
}

/* Jumps only go forwards, so all ways to an instruction are known when its turn comes. */
static void reach(struct machine *at, const struct machine *from)
{
	if (!at->is_reached) {
		*at = *from;
		return;
	}
	at->a = join(at->a, from->a);
	at->x = join(at->x, from->x);
	for (int i = 0; i < BPF_MEMWORDS; i++)
		at->memory[i] = join(at->memory[i], from->memory[i]);
}

static uint64_t load(const struct sock_filter *op, const struct machine *m, uint32_t number,
		     const uint64_t *arguments)
{
	uint32_t into = op->k - offsetof(struct seccomp_data, args);

	switch (BPF_MODE(op->code)) {
	case BPF_IMM:
		return op->k;
	case BPF_MEM:
		return m->memory[op->k % BPF_MEMWORDS];
	case BPF_LEN:
		return sizeof(struct seccomp_data);
	default:
		break;
	}
	if (op->k == offsetof(struct seccomp_data, nr))
		return number;
	if (op->k == offsetof(struct seccomp_data, arch))
		return AUDIT_ARCH_X86_64;
	if (arguments && into < 6 * sizeof(*arguments))
		return (uint32_t)(arguments[into / 8] >> into % 8 * 8);
	return ANY;
}

static uint64_t compute(unsigned operation, uint32_t a, uint32_t b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return (uint32_t)(a * b);
	case BPF_DIV:
		return b ? a / b : ANY;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << b % 32;
	case BPF_RSH:
		return a >> b % 32;
	case BPF_NEG:
		return -a;
	case BPF_JEQ << 8:
		return a == b;
	case BPF_JGT << 8:
		return a > b;
	case BPF_JGE << 8:
		return a >= b;
	case BPF_JSET << 8:
		return (a & b) != 0;
	default:
		return ANY;
	}
}

/* The result of an ALU operation, or the outcome of a comparison. */
static uint64_t evaluate(const struct sock_filter *op, const struct machine *m)
{
	uint64_t operand = BPF_SRC(op->code) == BPF_X ? m->x : op->k;
	unsigned operation = BPF_OP(op->code) << (BPF_CLASS(op->code) == BPF_JMP ? 8 : 0);

	return m->a == ANY || operand == ANY ? ANY : compute(operation, m->a, operand);
}

/* The kernel ranks actions as signed numbers. */
static uint32_t worse(uint32_t one, uint64_t result)
{
	uint32_t other =
		result == ANY ? SECCOMP_RET_KILL_PROCESS : result & SECCOMP_RET_ACTION_FULL;

	return (int32_t)one < (int32_t)other ? one : other;
}

uint32_t bpf_worst_action(const struct sock_filter *code, size_t length, uint32_t number,
			  const uint64_t *arguments)
{
	/* The one past the end stands for every place outside the program. */
	struct machine *machines = g_new0(struct machine, length + 1);
	uint32_t worst = SECCOMP_RET_ALLOW;

	machines[0].is_reached = true;
	for (size_t pc = 0; pc < length; pc++) {
		const struct sock_filter *op = &code[pc];
		struct machine *m = &machines[pc];
		uint64_t outcome = evaluate(op, m), skipped = 0;

		if (!m->is_reached)
			continue;
		switch (BPF_CLASS(op->code)) {
		case BPF_LD:
			m->a = load(op, m, number, arguments);
			break;
		case BPF_LDX:
			m->x = load(op, m, number, arguments);
			break;
		case BPF_ST:
		case BPF_STX:
			m->memory[op->k % BPF_MEMWORDS] =
				BPF_CLASS(op->code) == BPF_ST ? m->a : m->x;
			break;
		case BPF_ALU:
			/* A division by zero ends the filter with 0, which kills the thread. */
			if (BPF_OP(op->code) == BPF_DIV && BPF_SRC(op->code) == BPF_X &&
			    (!m->x || m->x == ANY))
				worst = worse(worst, SECCOMP_RET_KILL_THREAD);
			m->a = outcome;
			break;
		case BPF_MISC:
			m->a = m->x = BPF_MISCOP(op->code) == BPF_TAX ? m->a : m->x;
			break;
		case BPF_RET:
			worst = worse(worst, BPF_RVAL(op->code) == BPF_A ? m->a : op->k);
			continue;
		default:
			if (BPF_OP(op->code) != BPF_JA && outcome == ANY)
				reach(&machines[MIN(pc + 1 + op->jf, length)], m);
			skipped = BPF_OP(op->code) == BPF_JA ? op->k : outcome ? op->jt : op->jf;
			break;
		}
		reach(&machines[MIN(pc + 1 + skipped, length)], m);
	}
	if (machines[length].is_reached)
		worst = SECCOMP_RET_KILL_PROCESS;
	g_free(machines);
	return worst;
}
