#include "client/report/analyses/sharing/habits.h"

/* The trial gets longer by one for so many habits, so that a scan does not leave one in each line.
 */
#define SAMPLES_ON_TRIAL 3
#define HABITS_PER_STEP 4096

static void take_sample(struct habits *habits, const struct tracerd_batch *batch,
			const struct tracerd_record *access)
{
	const struct coherence *lines = habits->lines;
	struct home home = home_of(lines->homes, batch->space, access->address);
	struct habit like = {(access->address + home.shift) >> lines->shift,
			     access->kind == TRACERD_WRITE, home.space, .thread = batch->thread,
			     .first = batch->time};
	struct habit *trial =
		&habits->on_trial[(like.line + (2 * like.thread + like.writes) * 613) %
				  HABITS_ON_TRIAL];
	uint64_t last = access->address + access->size - 1;

	if ((access->address ^ last) >> lines->shift)
		return;
	if (memcmp(trial, &like, offsetof(struct habit, samples)) != 0)
		*trial = like;
	/* The first few may be of an initialisation, which covers other threads' bytes too. */
	if (++trial->samples <= SAMPLES_ON_TRIAL + habits->all.count / HABITS_PER_STEP)
		return;

	struct object_ref data = lines->locate(lines->context, batch, access, access->address);

	if (data.is_left_out)
		return;

	struct habit *habit = TABLE_ROW(&habits->all, &like, samples);

	habit->samples++;
	habit->bytes |= byte_mask(lines->shift, access->address, last);
	habit->last = batch->time;
	habit->site = (struct site){access->instruction, data, access->address,
				    .size = access->size, .write = like.writes};
}

void habits_consume(struct habits *habits, const struct tracerd_batch *batch)
{
	size_t at = habits->countdown;

	for (; at < batch->count;
	     at += 1 + (habits->random >> 16) % (2 * ACCESSES_PER_SAMPLE - 1)) {
		/* A fixed gap would keep step with some loop. */
		habits->random = habits->random * 1664525 + 1013904223;
		if (record_is_read_or_write(&batch->records[at]))
			take_sample(habits, batch, &batch->records[at]);
	}
	habits->countdown = at - batch->count;
}
