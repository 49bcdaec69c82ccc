#include "daemon/common/sequence.h"

#include <unistd.h>

#define PAGE 4096

/* The kernel's struct rseq and struct rseq_cs. */
struct area {
	uint32_t first_cpu, cpu;
	uint64_t descriptor;
	uint32_t flags, later_members[3];
};

struct descriptor {
	uint32_t version, flags;
	uint64_t start, length, abort;
};

static uint64_t abort_of(int memory, const struct area *area, uint64_t pc)
{
	struct descriptor armed = {0};
	uint32_t signature = 0;

	if (area->first_cpu != area->cpu || area->flags || !area->descriptor ||
	    pread(memory, &armed, sizeof(armed), (off_t)area->descriptor) < 0 || armed.version ||
	    pc - armed.start >= armed.length ||
	    pread(memory, &signature, sizeof(signature), (off_t)(armed.abort - 4)) < 0)
		return 0;
	return signature == SEQUENCE_SIGNATURE ? armed.abort : 0;
}

uint64_t sequence_seek_abort(int memory, uint64_t thread_pointer, uint64_t pc)
{
	uint64_t page = (thread_pointer + SEQUENCE_REACH_ABOVE) & -PAGE, handler = 0;

	for (; page + PAGE + SEQUENCE_REACH_BELOW > thread_pointer && page; page -= PAGE) {
		struct area areas[PAGE / sizeof(struct area)];
		ssize_t size = pread(memory, areas, PAGE, (off_t)page);

		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*areas) && !handler; i++)
			handler = abort_of(memory, &areas[i], pc);
	}
	return handler;
}
