#include "daemon/worker/ptrace/state/space.h"

#include <unistd.h>

size_t space_read(const struct space *space, uint64_t address, void *out, size_t size)
{
	ssize_t done = pread(space->memory, out, size, (off_t)address);

	return MAX(done, 0);
}

size_t space_write(const struct space *space, uint64_t address, const void *bytes, size_t size)
{
	ssize_t done = pwrite(space->memory, bytes, size, (off_t)address);

	return MAX(done, 0);
}

bool space_read_all(void *space, uint64_t address, void *out, size_t size)
{
	return space_read(space, address, out, size) == size;
}

uint64_t space_word(const struct space *space, uint64_t address)
{
	uint64_t word;

	return space_read(space, address, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

void space_reopen(struct space *space)
{
	space->reopens = true;
	tracer_request_pause(space->tracer);
}
