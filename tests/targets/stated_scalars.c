/* String, stack and other instructions whose accesses are not simply their operands. */
#include "statements.h"

#include <cpuid.h>

static _Alignas(PAGE) char area[4 * PAGE];
static char *const middle = area + 2 * PAGE;

static void store_bytes(char *to, size_t count)
{
	__asm__ volatile("probe_stos_%=: rep stosb" : "+D"(to), "+c"(count) : "a"(1) : "memory");
	state_ran("stos");
}

static void rep_counts(void)
{
	store_bytes(middle, 0);
	store_bytes(middle, 1);
	state(WRITE, middle, 1);
	store_bytes(middle, 1000);
	state(WRITE, middle, 1000);
	CHECK(middle[999] == 1 && middle[1000] == 0);
}

static void rep_extents(void)
{
	middle[6] = 1;
	__asm__ volatile("mov %0, %%rdi; mov $100, %%ecx; mov $1, %%al\n"
			 "probe_scas_%=: repne scasb\n"
			 "mov %0, %%rsi; lea 64(%0), %%rdi; mov $100, %%ecx\n"
			 "probe_cmps_%=: repe cmpsw\n"
			 "lea 16(%0), %%rsi; lea 144(%0), %%rdi; mov $3, %%ecx; std\n"
			 "probe_backward_%=: rep movsq\n"
			 "probe_single_%=: movsl; cld\n"
			 "mov %0, %%rdi; bts $40, %%rdi; mov $2, %%ecx; bts $40, %%rcx\n"
			 "probe_narrow_%=: addr32 rep stosl"
			 :
			 : "r"(middle)
			 : "rax", "rcx", "rsi", "rdi", "memory", "cc");
	state_ran("scas");
	state(READ, middle, 7);
	state_ran("cmps");
	state(READ, middle, 8);
	state(READ, middle + 64, 8);
	state_ran("backward");
	state(READ, middle, 24);
	state(WRITE, middle + 128, 24);
	state_ran("single");
	state(READ, middle - 8, 4);
	state(WRITE, middle + 120, 4);
	state_ran("narrow");
	state(WRITE, middle, 8);
}

static void rep_up_to_4_gib(void)
{
	char *page = (char *)(1UL << 32) - PAGE, *to = page + PAGE - 16;
	size_t count = 16;

	CHECK(mmap(page, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
		   0) == page);
	__asm__ volatile("probe_wraps_%=: addr32 rep stosb" : "+D"(to), "+c"(count) : : "memory");
	state_ran("wraps");
	state(WRITE, page + PAGE - 16, 16);
}

static void skip_movsq(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

static void faulting_move(void)
{
	char *from = map_pages(1, PROT_NONE), *to = middle;

	handle(SIGSEGV, skip_movsq, 0);
	__asm__ volatile("probe_before_fault_%=: movb $1, (%%rdi)\n"
			 "probe_fault_%=: movsq\n"
			 "probe_after_fault_%=: movb $1, 1(%%rdi)"
			 : "+S"(from), "+D"(to)
			 :
			 : "memory");
	CHECK(to == middle);
	state_ran("before_fault");
	state(WRITE, middle, 1);
	state_ran("after_fault");
	state(WRITE, middle + 1, 1);
}

static void rep_into_closed_page(void)
{
	char *start = (char *)map_pages(2, PROT_READ | PROT_WRITE) + PAGE - 100;
	char *from = middle, *to = start;
	size_t count = 300;

	memset(middle, 7, count);
	CHECK(mprotect(start + 100, PAGE, PROT_NONE) == 0);
	handle(SIGSEGV, open_page, 0);
	__asm__ volatile("probe_resumed_%=: rep movsb"
			 : "+S"(from), "+D"(to), "+c"(count)
			 :
			 : "memory");
	CHECK(pages_opened == 1 && memcmp(start, middle, 300) == 0);
	state_ran("resumed");
	state(READ, middle, 300);
	state(WRITE, start, 300);
}

static void changed_base(void)
{
	char *base = middle, *other = area;

	__asm__ volatile("probe_first_%=: mov (%0), %%eax; add $8, %0\n"
			 "probe_added_%=: mov (%0), %%eax; lea 24(%0), %0\n"
			 "probe_moved_%=: mov (%0), %%eax; xchg %0, %1\n"
			 "probe_swapped_%=: mov (%0), %%eax; bts $32, %0; add $4, %k0\n"
			 "probe_wrapped_%=: mov (%0), %%eax; mov $0x40, %b0\n"
			 "probe_patched_%=: mov (%0), %%eax"
			 : "+r"(base), "+r"(other)
			 :
			 : "rax", "memory", "cc");
	state_ran("first");
	state(READ, middle, 4);
	state_ran("added");
	state(READ, middle + 8, 4);
	state_ran("moved");
	state(READ, middle + 32, 4);
	state_ran("swapped");
	state(READ, area, 4);
	state_ran("wrapped");
	state(READ, area + 4, 4);
	state_ran("patched");
	state(READ, area + 0x40, 4);
}

static void rip_relative(void)
{
	uint64_t *words = (uint64_t *)area, vector, mmx;

	__asm__ volatile("probe_immediate_%=: addl $0x12345678, %c[area](%%rip)\n"
			 "probe_shuffle_%=: pshufd $0, %c[area](%%rip), %%xmm0\n"
			 "probe_mmx_%=: movq %c[area](%%rip), %%mm0\n"
			 "probe_byte_%=: movb $9, %c[area]+8(%%rip)\n"
			 "movq %%xmm0, %0; movq %%mm0, %1; emms"
			 : "=r"(vector), "=r"(mmx)
			 : [area] "i"(area)
			 : "xmm0", "mm0", "memory", "cc");
	CHECK(vector == 0x1234567812345678 && mmx == 0x12345678 && words[1] == 9);
	state_ran("immediate");
	state(READ, area, 4);
	state(WRITE, area, 4);
	state_ran("shuffle");
	state(READ, area, 16);
	state_ran("mmx");
	state(READ, area, 8);
	state_ran("byte");
	state(WRITE, area + 8, 1);
}

static void stack(void)
{
	__asm__ volatile(
		"mov %%rsp, %%r8; mov %%rbp, %%r9; mov %%rdi, %%rsp; lea 64(%%rsp), %%rbp\n"
		"probe_push_%=: push 8(%%rsp)\n"
		"probe_pop_%=: pop 8(%%rsp)\n"
		"probe_push_word_%=: pushw $1\n"
		"probe_pop_word_%=: pop %%ax\n"
		"probe_enter_%=: enter $32, $2\n"
		"probe_leave_%=: leave\n"
		"lea 1f(%%rip), %%rax; mov %%rax, 16(%%rsp)\n"
		"probe_call_%=: call *16(%%rsp)\n"
		"mov %%r8, %%rsp; mov %%r9, %%rbp; jmp 2f\n"
		"1:\n"
		"probe_ret_%=: ret $8; 2:"
		:
		: "D"(middle)
		: "rax", "r8", "r9", "memory");
	state_ran("push");
	state(READ, middle + 8, 8);
	state(WRITE, middle - 8, 8);
	state_ran("pop");
	state(READ, middle - 8, 8);
	state(WRITE, middle + 8, 8);
	state_ran("push_word");
	state(WRITE, middle - 2, 2);
	state_ran("pop_word");
	state(READ, middle - 2, 2);
	state_ran("enter");
	state(WRITE, middle - 8, 8);
	state(READ, middle + 56, 8);
	state(WRITE, middle - 16, 8);
	state(WRITE, middle - 24, 8);
	state_ran("leave");
	state(READ, middle - 8, 8);
	state_ran("call");
	state(READ, middle + 16, 8);
	state(WRITE, middle - 8, 8);
	state_ran("ret");
	state(READ, middle - 8, 8);
}

static void unusual_addresses(void)
{
	char *thread = __builtin_thread_pointer();

	__asm__ volatile("mov $0x1f0, %%eax\n"
			 "probe_xlat_%=: xlat; mov $-65, %%rcx\n"
			 "probe_bit_%=: btsq %%rcx, (%%rbx); mov $2, %%ecx\n"
			 "probe_segment_%=: mov %%fs:(,%%rcx,8), %%rax; bts $40, %%rcx\n"
			 "probe_segment32_%=: mov %%fs:14(%%ecx), %%rax\n"
			 "probe_address32_%=: mov (%%ebx,%%ecx,4), %%eax; mov $1, %%eax\n"
			 "probe_failed_%=: lock cmpxchg %%rcx, (%%rbx)\n"
			 "probe_prefetch_%=: prefetcht0 5(%%rbx)\n"
			 "probe_flush_%=: clflush 70(%%rbx)\n"
			 "probe_lea_%=: lea 8(%%rbx), %%rax\n"
			 "probe_nop_%=: nopl (%%rbx)"
			 :
			 : "b"(middle)
			 : "rax", "rcx", "memory", "cc");
	state_ran("xlat");
	state(READ, middle + 0xf0, 1);
	state_ran("bit");
	state(READ, middle - 16, 8);
	state(WRITE, middle - 16, 8);
	state_ran("segment");
	state(READ, thread + 16, 8);
	state_ran("segment32");
	state(READ, thread + 16, 8);
	state_ran("address32");
	state(READ, middle + 8, 4);
	state_ran("failed");
	state(READ, middle, 8);
	state(WRITE, middle, 8);
	state_ran("prefetch");
	state(PREFETCH, middle + 5, 1);
	state_ran("flush");
	state(FLUSH, middle + 70, 1);
	state_ran("lea");
	state_ran("nop");
}

static void saved_state(void)
{
	unsigned avx_size, avx_offset, unused;

	__cpuid_count(0xd, 2, avx_size, avx_offset, unused, unused);
	__asm__ volatile("xor %%edx, %%edx; mov $7, %%eax\n"
			 "probe_xsave_%=: xsave (%0); mov $3, %%eax\n"
			 "probe_xrstor_%=: xrstor (%0)\n"
			 "probe_fxsave_%=: fxsave (%0)"
			 :
			 : "r"(area)
			 : "rax", "rdx", "memory", "cc");
	state_ran("xsave");
	state(WRITE, area, avx_offset + avx_size);
	state_ran("xrstor");
	state(READ, area, 576);
	state_ran("fxsave");
	state(WRITE, area, 512);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"rep_counts", rep_counts},
		{"rep_extents", rep_extents},
		{"rep_up_to_4_gib", rep_up_to_4_gib},
		{"faulting_move", faulting_move},
		{"rep_into_closed_page", rep_into_closed_page},
		{"changed_base", changed_base},
		{"rip_relative", rip_relative},
		{"stack", stack},
		{"unusual_addresses", unusual_addresses},
		{"saved_state", saved_state},
	};

	(void)argc;
	return run_and_state(scenarios, COUNT(scenarios), argv);
}
