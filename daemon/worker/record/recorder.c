#include "daemon/worker/record/recorder.h"

DEFINE_PLAIN_PART(struct recorder, recorder_of, thread);

static bool append(struct stage *stage, const uint64_t *words, size_t count)
{
	const struct recorder *recorder = (struct recorder *)stage;

	return recorder->is_paused || stream_append(recorder->stream, words, count);
}

static bool append_tail(struct stage *stage, const uint64_t *run, unsigned skip)
{
	return stream_append_tail(((struct recorder *)stage)->stream, run, skip);
}

void recorder_open(struct thread *thread, struct stream *stream)
{
	struct recorder *recorder = recorder_of(thread);

	*recorder = (struct recorder){
		.last = {append, append_tail, NULL},
		.first = &recorder->last,
		.writer = thread->tracer->job->writer,
		.stream = stream,
		.cpu = UINT32_MAX,
	};
}

void recorder_add_stage(struct recorder *recorder, struct stage *stage)
{
	stage->next = recorder->first;
	recorder->first = stage;
}

void recorder_stamp(struct recorder *recorder)
{
	if (recorder->stream)
		stream_stamp(recorder->stream, ticks_now(), recorder->cpu);
}
