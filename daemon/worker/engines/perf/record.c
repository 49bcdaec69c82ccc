#include "daemon/worker/engines/perf/record.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>

/* With sample_id_all, a record that is no sample ends in its time, event id and CPU. */
#define TRAILER_SIZE (3 * sizeof(uint64_t))
#define KERNEL_ADDRESS(address) ((int64_t)(address) < 0)
#define USER_PRIVILEGE 3 /* a selector's low two bits */

void record_request_basics(struct perf_event_attr *wanted)
{
	wanted->sample_type |= SAMPLE_BASIC_FIELDS;
	wanted->sample_regs_user = SAMPLE_REGISTERS;
	wanted->sample_id_all = true;
	wanted->use_clockid = true;
	wanted->clockid = CLOCK_MONOTONIC_RAW;
}

struct cursor {
	const uint8_t *at, *end;
	bool overran;
};

static struct cursor cursor_at(const struct perf_event_header *record, size_t offset)
{
	const uint8_t *bytes = (const uint8_t *)record;

	return (struct cursor){bytes + MIN(offset, record->size), bytes + record->size, false};
}

static const uint8_t *take_bytes(struct cursor *cursor, uint64_t size)
{
	if (size > (size_t)(cursor->end - cursor->at)) {
		cursor->overran = true;
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

static uint64_t take_word(struct cursor *cursor)
{
	const uint8_t *bytes = take_bytes(cursor, sizeof(uint64_t));
	uint64_t word = 0;

	if (bytes)
		memcpy(&word, bytes, sizeof(word));
	return word;
}

static uint64_t take_word_if(struct cursor *cursor, bool present)
{
	return present ? take_word(cursor) : 0;
}

uint64_t record_time(const struct perf_event_header *record, uint64_t fields)
{
	size_t in_sample = sizeof(*record) + (fields & PERF_SAMPLE_IP ? sizeof(uint64_t) : 0);
	struct cursor cursor =
		cursor_at(record, record->type == PERF_RECORD_SAMPLE ? in_sample
								     : record->size - TRAILER_SIZE);

	return take_word(&cursor);
}

static void take_registers(struct cursor *cursor, struct user_regs_struct *r)
{
	unsigned long long *const order[] = {
		&r->rax, &r->rbx, &r->rcx,    &r->rdx, &r->rsi, &r->rdi, &r->rbp,
		&r->rsp, &r->rip, &r->eflags, &r->ss,  &r->r8,	&r->r9,	 &r->r10,
		&r->r11, &r->r12, &r->r13,    &r->r14, &r->r15,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		*order[i] = take_word(cursor);
}

/* The kernel reserves the size that was asked for, and then says how much of it was there. */
static void take_stack(struct cursor *cursor, struct perf_sample *sample)
{
	uint64_t reserved = take_word(cursor);

	sample->stack = take_bytes(cursor, reserved);

	uint64_t copied = take_word_if(cursor, reserved);

	sample->stack_size = MIN(copied, reserved);
}

/*
 * A PMU's interrupt can skid into the kernel, whatever the event excludes. For PEBS and IBS the
 * kernel then takes its own registers, puts in the sampled ip and a cs to match (set_linear_ip() in
 * arch/x86/events), and so passes them off as the user's. It leaves ss alone. rsp would not tell:
 * on the way into a system call it is the user's at first, and then holds CR3.
 */
static bool is_all_users(const struct perf_event_header *record, const struct perf_sample *sample)
{
	return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER &&
	       (sample->regs.ss & USER_PRIVILEGE) == USER_PRIVILEGE &&
	       !KERNEL_ADDRESS(sample->regs.rip | sample->pc | sample->address) &&
	       /* PEBS can bring registers of its own, from before the interrupt. */
	       !(sample->is_exact && KERNEL_ADDRESS(sample->regs.rsp));
}

bool record_parse_sample(const struct perf_event_header *record, uint64_t fields,
			 struct perf_sample *sample)
{
	struct cursor cursor = cursor_at(record, sizeof(*record));

	*sample = (struct perf_sample){.is_exact = record->misc & PERF_RECORD_MISC_EXACT_IP};
	sample->pc = take_word_if(&cursor, fields & PERF_SAMPLE_IP);
	sample->time_ns = take_word(&cursor);
	sample->address = take_word_if(&cursor, fields & PERF_SAMPLE_ADDR);
	sample->id = take_word(&cursor);
	sample->cpu = take_word(&cursor);
	if (record->type != PERF_RECORD_SAMPLE || take_word(&cursor) != PERF_SAMPLE_REGS_ABI_64)
		return false;
	take_registers(&cursor, &sample->regs);
	take_stack(&cursor, sample);
	sample->latency = take_word_if(&cursor, fields & PERF_SAMPLE_WEIGHT);
	sample->source = take_word_if(&cursor, fields & PERF_SAMPLE_DATA_SRC);
	return !cursor.overran && is_all_users(record, sample);
}

bool record_parse_mapping(const struct perf_event_header *record, struct tracerd_mapping *mapping)
{
	const struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, length, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[];
	} *map = (const void *)record;

	if (record->type != PERF_RECORD_MMAP2 || record->size <= sizeof(*map) ||
	    !memchr(map->path, '\0', record->size - sizeof(*map)))
		return false;
	*mapping = (struct tracerd_mapping){
		.flags = (map->protection & PROT_READ ? TRACERD_MAPPING_READ : 0) |
			 (map->protection & PROT_WRITE ? TRACERD_MAPPING_WRITE : 0) |
			 (map->protection & PROT_EXEC ? TRACERD_MAPPING_EXECUTE : 0) |
			 (map->flags & MAP_SHARED ? TRACERD_MAPPING_SHARED : 0),
		.start = map->start,
		.end = map->start + map->length,
		.offset = map->inode ? map->offset : 0,
		.device = makedev(map->major, map->minor),
		.inode = map->inode,
		.path = strcmp(map->path, "//anon") == 0 ? "" : map->path,
	};
	return true;
}

uint64_t record_lost_count(const struct perf_event_header *record)
{
	struct cursor cursor = cursor_at(record, sizeof(*record) + sizeof(uint64_t));

	return take_word(&cursor);
}

struct perf_sample *sample_copy(const struct perf_sample *sample)
{
	struct perf_sample *copy = g_malloc(sizeof(*copy) + sample->stack_size);

	*copy = *sample;
	copy->stack = memcpy(copy + 1, sample->stack, sample->stack_size);
	return copy;
}
