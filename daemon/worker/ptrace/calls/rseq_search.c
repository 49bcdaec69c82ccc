#include "daemon/worker/ptrace/calls/rseq_search.h"

#include "daemon/common/sequence.h"
#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/state/rseq.h"

#include <errno.h>
#include <sys/syscall.h>

#define KERNEL_ADDRESS UINT64_C(0xffff800000000000)

/* From the thread pointer. All threads of a program have the same. */
static DEFINE_PLAIN_PART(int64_t, offset_of, space);

/*
 * Registering changes nothing in a thread that has an area: the answer is EBUSY for that very area
 * and signature, and EINVAL for another area. One that has none gets EFAULT for a kernel address.
 */
static int64_t try_area(struct injection *injection, uint64_t area)
{
	return INJECT(injection, SYS_rseq, area, SEQUENCE_AREA_BYTES, 0, SEQUENCE_SIGNATURE);
}

static uint64_t find_area(struct injection *injection)
{
	int64_t *offset = offset_of(injection->thread->space), next = SEQUENCE_REACH_ABOVE;
	uint64_t base = injection->resume.fs_base & -SEQUENCE_AREA_BYTES;
	int64_t answer = try_area(injection, base + *offset);

	for (; answer == -EINVAL && next >= -SEQUENCE_REACH_BELOW; next -= SEQUENCE_AREA_BYTES)
		answer = try_area(injection, base + (*offset = next));
	return answer == -EBUSY ? base + *offset : 0;
}

void rseq_search(struct thread *thread)
{
	struct rseq_registration *registration = rseq_of(thread);
	struct injection injection;

	if (registration->is_known || inject_obstacle(thread) ||
	    !inject_begin(&injection, thread, "", NULL))
		return;

	bool has_one = try_area(&injection, KERNEL_ADDRESS) == -EINVAL;
	uint64_t area = has_one ? find_area(&injection) : 0;

	*registration =
		(struct rseq_registration){.area = area,
					   .signature = SEQUENCE_SIGNATURE,
					   .is_known = true,
					   .is_hidden = has_one && !area && !injection.broken};
	inject_end(&injection);
}
