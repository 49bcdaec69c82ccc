/* A signal handler swaps in the state with the trap flag set; the next signal swaps it out. */
#include "tests/unit/x86/cpu.h"

#include <asm/processor-flags.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define VECTOR_COMPONENTS 0xe7
#define XSAVE_KERNEL_BYTES_AT 464
#define ARITHMETIC_FLAGS 0x8d5

static const int gpr_slots[X86_GPR_COUNT] = {
	REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
	REG_R8,	 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};

static struct cpu *volatile running;
static volatile bool repeats;
static volatile int raised;
static gregset_t own_registers;
static uint8_t own_xsave[CPU_XSAVE_MAX];
static size_t xsave_size;

/* Leaves the kernel's own bytes, and the bits of other components, as they are. */
static void copy_xsave(uint8_t *to, const uint8_t *from)
{
	memcpy(to, from, XSAVE_KERNEL_BYTES_AT);
	to[XSAVE_STATE_BITS_AT] = from[XSAVE_STATE_BITS_AT];
	memcpy(to + XSAVE_FIXED_SIZE, from + XSAVE_FIXED_SIZE, xsave_size - XSAVE_FIXED_SIZE);
}

static void enter(int signal G_GNUC_UNUSED, siginfo_t *info G_GNUC_UNUSED, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;

	memcpy(own_registers, machine->gregs, sizeof(own_registers));
	copy_xsave(own_xsave, (uint8_t *)machine->fpregs);
	for (unsigned i = 0; i < X86_GPR_COUNT; i++)
		machine->gregs[gpr_slots[i]] = running->gprs[i];
	machine->gregs[REG_EFL] = running->rflags | X86_EFLAGS_TF;
	machine->gregs[REG_RIP] = CPU_CODE;
	copy_xsave((uint8_t *)machine->fpregs, running->xsave);
}

static void leave(int signal, siginfo_t *info G_GNUC_UNUSED, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;

	if (!running)
		abort();
	if (signal == SIGTRAP && repeats && machine->gregs[REG_RIP] == CPU_CODE)
		return;
	raised = signal == SIGTRAP ? 0 : signal;
	for (unsigned i = 0; i < X86_GPR_COUNT; i++)
		running->gprs[i] = machine->gregs[gpr_slots[i]];
	running->rflags = machine->gregs[REG_EFL] & (ARITHMETIC_FLAGS | X86_EFLAGS_DF);
	running->rip = machine->gregs[REG_RIP];
	copy_xsave(running->xsave, (uint8_t *)machine->fpregs);
	memcpy(machine->gregs, own_registers, sizeof(own_registers));
	copy_xsave((uint8_t *)machine->fpregs, own_xsave);
}

static void map(uint64_t address, int protection)
{
	assert_ptr_equal(mmap((void *)address, CPU_DATA_SIZE, protection,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
			 address);
}

void cpu_start(void)
{
	xsave_size = x86_xsave_extent(x86_xsave_layout(), VECTOR_COMPONENTS);
	map(CPU_CODE, PROT_READ | PROT_WRITE | PROT_EXEC);
	map(CPU_DATA, PROT_READ | PROT_WRITE);
}

void cpu_catch_signals(void)
{
	static const int endings[] = {SIGTRAP, SIGSEGV, SIGILL, SIGFPE, SIGBUS};
	static char stack[1 << 17];
	struct sigaction action = {.sa_sigaction = enter, .sa_flags = SA_SIGINFO | SA_ONSTACK};

	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(SIGUSR1, &action, NULL);
	action.sa_sigaction = leave;
	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
		sigaction(endings[i], &action, NULL);
}

static void fill(uint8_t *bytes, size_t size, GRand *random)
{
	for (size_t i = 0; i < size; i += sizeof(uint64_t))
		memcpy(bytes + i, &(uint64_t){random_word(random)}, sizeof(uint64_t));
}

void cpu_randomise(struct cpu *cpu, GRand *random)
{
	/* Every floating-point exception is masked. */
	struct user_fpregs_struct legacy = {.cwd = 0x37f, .mxcsr = 0x1f80, .ftw = 0x7f};

	fill((uint8_t *)legacy.st_space, sizeof(legacy.st_space), random);
	fill((uint8_t *)legacy.xmm_space, sizeof(legacy.xmm_space), random);
	legacy.swd = g_rand_int_range(random, 0, 7) << 11;
	memset(cpu->xsave, 0, sizeof(cpu->xsave));
	memcpy(cpu->xsave, &legacy, sizeof(legacy));
	cpu->xsave[XSAVE_STATE_BITS_AT] = x86_xsave_layout()->enabled & VECTOR_COMPONENTS;
	fill(cpu->xsave + XSAVE_FIXED_SIZE, xsave_size - XSAVE_FIXED_SIZE, random);
	fill(cpu->data, sizeof(cpu->data), random);
	cpu->rflags = g_rand_int(random) & (ARITHMETIC_FLAGS | X86_EFLAGS_DF);
}

static bool read_data(void *context, uint64_t address, void *out, size_t size)
{
	const struct cpu *cpu = context;

	if (address - CPU_DATA > CPU_DATA_SIZE - size)
		return false;
	memcpy(out, cpu->data + (address - CPU_DATA), size);
	return true;
}

struct x86_state cpu_state(const struct cpu *cpu)
{
	struct x86_state state = {
		.xsave = cpu->xsave,
		.xsave_size = xsave_size,
		.read = read_data,
		.context = (void *)cpu,
	};

	memcpy(state.gprs, cpu->gprs, sizeof(state.gprs));
	return state;
}

int cpu_run(struct cpu *cpu, const struct x86_instruction *instruction)
{
	/* The kernel emulates some instructions and sends no trap for them: int3 stands in. */
	memset((void *)CPU_CODE, 0xcc, 2 * X86_MAX_LENGTH);
	memcpy((void *)CPU_CODE, instruction->bytes, instruction->length);
	memcpy((void *)CPU_DATA, cpu->data, CPU_DATA_SIZE);
	/* A gather that is about to fault delivers the pending trap first. */
	repeats = instruction->flags & (TRACERD_INSTRUCTION_REP | TRACERD_INSTRUCTION_GATHER);
	running = cpu;
	raise(SIGUSR1);
	running = NULL;
	memcpy(cpu->data, (void *)CPU_DATA, CPU_DATA_SIZE);
	return raised;
}
