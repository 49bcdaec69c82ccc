/* Two threads whose every access to `pages` faults, for the stand-in for a PMU: see mock_pmu.c. */
#include "target.h"

#include <fcntl.h>

#define ROUNDS 10
#define STORED 0x80
#define PAUSE_US 200

_Alignas(PAGE) char pages[2][4][PAGE];
static int zero;

static void *touch(void *argument)
{
	char(*own)[PAGE] = argument;

	for (int round = 0; round < ROUNDS; round++) {
		char *from = own[2] + 16, *to = own[3] + STORED + 16;

		CHECK(madvise(own, sizeof(*pages), MADV_DONTNEED) == 0);
		usleep(PAUSE_US);
		(void)*(volatile uint16_t *)(own[0] + 8);
		usleep(PAUSE_US);
		*(volatile uint32_t *)(own[1] + STORED) = 1;
		usleep(PAUSE_US);
		/* The kernel fills one of its two pages, so that only the other faults. */
		CHECK(read(zero, own[3 - round % 2], 1) == 1);
		__asm__ volatile("movsq" : "+S"(from), "+D"(to) : : "memory");
	}
	return NULL;
}

int main(void)
{
	zero = open("/dev/zero", O_RDONLY);

	pthread_t thread = start_thread(touch, pages[1]);

	touch(pages[0]);
	join_thread(thread);
	return 0;
}
