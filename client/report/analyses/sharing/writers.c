#include "client/report/analyses/sharing/writers.h"

#define SAMPLES_ON_TRIAL 3

static void take_sample(struct writers *writers, const struct tracerd_batch *batch,
			const struct tracerd_record *write)
{
	const struct coherence *lines = writers->lines;
	struct home home = home_of(lines->homes, batch->space, write->address);
	struct writer like = {(write->address + home.shift) >> lines->shift, home.space,
			      .thread = batch->thread};
	struct writer *trial =
		&writers->on_trial[(like.line + like.thread * UINT64_C(613)) % WRITERS_ON_TRIAL];
	uint64_t last = write->address + write->size - 1;

	if ((write->address ^ last) >> lines->shift)
		return;
	if (memcmp(trial, &like, offsetof(struct writer, samples)))
		*trial = like;
	/* The first few may be of an initialisation, which covers other threads' bytes too. */
	if (++trial->samples <= SAMPLES_ON_TRIAL)
		return;

	struct object_ref data = lines->locate(lines->context, batch, write, write->address);

	if (data.is_left_out)
		return;

	struct writer *writer = TABLE_ROW(&writers->all, &like, samples);

	writer->samples++;
	writer->bytes |= byte_mask(lines->shift, write->address, last);
	writer->site = (struct site){write->instruction, data, write->address, .size = write->size,
				     .write = true};
}

void writers_consume(struct writers *writers, const struct tracerd_batch *batch)
{
	uint32_t countdown = writers->countdown;

	FOR_EACH_RECORD (record, batch) {
		countdown -= record->kind == TRACERD_WRITE;
		if (G_LIKELY(countdown != UINT32_MAX))
			continue;
		/* A fixed gap would keep step with some loop. */
		writers->random = writers->random * 1664525 + 1013904223;
		countdown = (writers->random >> 16) % (2 * WRITES_PER_SAMPLE - 1);
		take_sample(writers, batch, record);
	}
	writers->countdown = countdown;
}
