/* Crashes while other threads spin with known values in the registers that the translator borrows.
 */
#include "target.h"

#include <stdatomic.h>

#define SPINNERS 3

static atomic_int spinning;

static void *spin(void *unused)
{
	__asm__ volatile("mov $10, %%r10\n"
			 "mov $11, %%r11\n"
			 "lock incl %0\n"
			 ".globl spin_start, spin_end\n"
			 "spin_start: mov (%%rsp), %%rax\n"
			 "jmp spin_start\n"
			 "spin_end:"
			 : "+m"(spinning)
			 :
			 : "rax", "r10", "r11");
	return unused;
}

int main(void)
{
	for (int i = 0; i < SPINNERS; i++)
		start_thread(spin, NULL);
	while (spinning < SPINNERS)
		CHECK(usleep(1000) == 0);
	abort();
}
