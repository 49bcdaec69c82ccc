/*
 * Faults in many ways, with a known value in every register. The handler must see the pc, address
 * and registers that the CPU gives natively. Prints "fault SIGNAL PC ADDRESS" for each.
 */
#include "target.h"

#include <setjmp.h>
#include <ucontext.h>

#define REGISTERS "r8,r9,r10,r11,r12,r13,r14,r15,rdi,rsi,rbp,rbx,rdx,rax,rcx"
#define REGISTER_COUNT 15 /* in the order of gregs */
#define FLAGS 0x8d5

/* A page of code, then one that cannot be touched, one of data and one to be the stack. */
_Alignas(PAGE) uint8_t pages[4][PAGE];
greg_t wanted[REGISTER_COUNT + 1];
const void *entry;
_Noreturn void load_registers_and_enter(void);

__asm__(".text\n"
	"load_registers_and_enter: push $0x8d5; popf\n"
	".set at, 0; .irp r," REGISTERS ",rsp\n"
	"mov wanted+at(%rip), %\\r; .set at, at+8; .endr\n"
	"jmp *entry(%rip)\n");

/* Each comes after a good access, so that the fault is in the middle of a block. */
#define SITE(name, instruction)                                                                  \
	extern const uint8_t enter_##name[], at_##name[];                                        \
	__asm__(".text; enter_" #name ": mov wanted(%rip), %r8; at_" #name ": " instruction "; " \
		"hlt")

SITE(load, "mov (%rbx), %rax");
SITE(store, "mov %rcx, (%rbx)");
SITE(locked, "lock xadd %rcx, (%rbx)");
SITE(relative, "addq $1, pages+4096(%rip)");
SITE(call_through, "call *(%rbx)");
SITE(jump_through, "jmp *pages+4096(%rip)");
SITE(pop_to, "pop (%rbx)");
SITE(push, "push %rax");
SITE(call, "call at_load");
SITE(call_register, "call *%rsi");
SITE(ret, "ret");
SITE(undefined, "ud2");
SITE(undecodable, ".byte 0x06");
SITE(divide, "divq pages+8192(%rip)");
SITE(privileged, "hlt");
SITE(misaligned, "movaps 1(%rsi), %xmm0");
SITE(wild_jump, "jmp *%rdi");
SITE(jump_to_data, "jmp *%rsi");
SITE(jump_to_guard, "jmp *%rbx");
SITE(jump_to_edge, "jmp *%rbp");

struct fault {
	const char *name;
	const uint8_t *entry, *pc;
	int signal;
	const uint8_t *address, *stack;
};

#define GUARD pages[1]
#define DATA pages[2]
#define STACK (pages[3] + PAGE / 2)
#define EDGE (GUARD - 2)
#define AT(name) #name, enter_##name, at_##name
#define LANDING(name, pc) #name, enter_##name, pc

static const struct fault faults[] = {
	{AT(load), SIGSEGV, GUARD, STACK},
	{AT(store), SIGSEGV, GUARD, STACK},
	{AT(locked), SIGSEGV, GUARD, STACK},
	{AT(relative), SIGSEGV, GUARD, STACK},
	{AT(call_through), SIGSEGV, GUARD, STACK},
	{AT(jump_through), SIGSEGV, GUARD, STACK},
	{AT(pop_to), SIGSEGV, GUARD, STACK},
	{AT(push), SIGSEGV, GUARD + 8, GUARD + 16},
	{AT(call), SIGSEGV, GUARD + 8, GUARD + 16},
	{AT(call_register), SIGSEGV, GUARD + 8, GUARD + 16},
	{AT(ret), SIGSEGV, GUARD + 16, GUARD + 16},
	{AT(undefined), SIGILL, at_undefined, STACK},
	{AT(undecodable), SIGILL, at_undecodable, STACK},
	{AT(divide), SIGFPE, at_divide, STACK},
	{AT(privileged), SIGSEGV, NULL, STACK},
	{AT(misaligned), SIGSEGV, NULL, STACK},
	{LANDING(wild_jump, (const uint8_t *)8), SIGSEGV, (const uint8_t *)8, STACK},
	{LANDING(jump_to_data, DATA), SIGSEGV, DATA, STACK},
	{LANDING(jump_to_guard, GUARD), SIGSEGV, GUARD, STACK},
	{LANDING(jump_to_edge, EDGE), SIGSEGV, GUARD, STACK},
};

static const struct fault *current;
static sigjmp_buf escape;

#define EXPECT(condition) check(condition, #condition, current->name, __LINE__)

static void on_fault(int number, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	EXPECT(number == current->signal);
	EXPECT(registers[REG_RIP] == (greg_t)current->pc);
	EXPECT(info->si_addr == current->address);
	EXPECT(memcmp(registers, wanted, sizeof(wanted)) == 0);
	/* A failed division leaves the arithmetic flags undefined. */
	EXPECT(number == SIGFPE || (registers[REG_EFL] & (FLAGS | 0x100)) == FLAGS);
	siglongjmp(escape, 1);
}

static void provoke(const struct fault *fault)
{
	current = fault;
	entry = fault->entry;
	wanted[REG_RSP] = (greg_t)fault->stack;
	if (!sigsetjmp(escape, 1))
		load_registers_and_enter();
}

int main(void)
{
	static char alternate[64 * 1024];

	/* The first two bytes of a five-byte mov. */
	memcpy(EDGE, (uint8_t[]){0xb8, 0}, 2);
	CHECK(mprotect(pages[0], PAGE, PROT_READ | PROT_EXEC) == 0);
	CHECK(mprotect(GUARD, PAGE, PROT_NONE) == 0);
	CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof(alternate)}, NULL) == 0);
	handle(SIGSEGV, on_fault, SA_ONSTACK);
	handle(SIGILL, on_fault, SA_ONSTACK);
	handle(SIGFPE, on_fault, SA_ONSTACK);
	for (int i = 0; i < REGISTER_COUNT; i++)
		wanted[i] = 0x0101010101010101 * (i + 1);
	wanted[REG_RBX] = (greg_t)GUARD;
	wanted[REG_RSI] = (greg_t)DATA;
	wanted[REG_RBP] = (greg_t)EDGE;
	wanted[REG_RDI] = 8;
	for (const struct fault *fault = faults; fault < faults + COUNT(faults); fault++) {
		/* The second time, a translator has the code ready and linked. */
		provoke(fault);
		provoke(fault);
		SAY("fault %d %lu %lu", fault->signal, (uint64_t)fault->pc,
		    (uint64_t)fault->address);
	}
	return 0;
}
