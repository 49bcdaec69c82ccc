/* Writes to a page, has it replaced, and writes again. It prints what the kernel says of each time.
 */
#include "target.h"

#include <fcntl.h>

static void write_and_tell(volatile char *page, int offset)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry = 0;

	page[offset] = 1;
	CHECK(pread(pagemap, &entry, sizeof(entry),
		    (off_t)((uintptr_t)page / PAGE * sizeof(entry))) > 0);
	SAY("%p %#lx", (void *)(page + offset), (entry & ((1UL << 55) - 1)) * PAGE + offset);
	close(pagemap);
}

int main(void)
{
	char *page = map_pages(1, PROT_READ | PROT_WRITE);
	int gate[2];

	write_and_tell(page, 8);
	/* A child keeps the old frame, so the next write needs another. */
	CHECK(pipe(gate) == 0);

	pid_t child = fork();

	if (child == 0)
		_exit(read(gate[0], &(char){0}, 1) != 1);
	write_and_tell(page, 16);
	CHECK(write(gate[1], "", 1) == 1);
	await_success(child);
	CHECK(madvise(page, PAGE, MADV_DONTNEED) == 0);
	write_and_tell(page, 24);
	return 0;
}
