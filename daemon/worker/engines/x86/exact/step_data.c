#include "daemon/worker/engines/x86/exact/step_data.h"

#include <string.h>

struct step_data {
	const struct lone *lone; /* NULL unless memory can be trusted */
	uint8_t read[OPERAND_MAX_DATA];
	struct reach {
		uint64_t low, high;
	} touched, written;
};

static DEFINE_PLAIN_PART(struct step_data, step_data_of, thread);

static void widen(struct reach *reach, uint64_t low, uint64_t high)
{
	*reach = (struct reach){reach->high ? MIN(reach->low, low) : low, MAX(reach->high, high)};
}

static bool overlap(struct reach one, struct reach other)
{
	return one.low < other.high && other.low < one.high;
}

static void note_reach(struct step_data *own, const struct block_operand *operand,
		       const uint64_t *values)
{
	/* Nobody knows yet how far a rep will go. */
	struct tracerd_record accesses[INSTRUCTION_MAX_ACCESSES] = {{.size = UINT64_MAX}};
	size_t count = operand->shape == SHAPE_STRING
			       ? 1
			       : block_operand_expand(operand, values, accesses);

	for (const struct tracerd_record *access = accesses; access < accesses + count; access++) {
		widen(&own->touched, access->address, access->address + access->size);
		if (operand->kind == TRACERD_WRITE)
			widen(&own->written, access->address, access->address + access->size);
	}
}

static bool fetch(const struct space *space, const struct block_operand *operand,
		  const uint64_t *values, uint8_t out[OPERAND_MAX_DATA])
{
	struct tracerd_record accesses[INSTRUCTION_MAX_ACCESSES];
	size_t count = block_operand_expand(operand, values, accesses);

	memset(out, 0, OPERAND_MAX_DATA);
	for (const struct tracerd_record *access = accesses; access < accesses + count; access++) {
		const struct region *region = maps_find(&space->maps, access->address);

		if ((region && region->mapping.flags & TRACERD_MAPPING_SHARED &&
		     region->mapping.flags & TRACERD_MAPPING_WRITE) ||
		    !space_read_all((void *)space, access->address,
				    out + operand_data_offset(operand, values, access),
				    access->size))
			return false;
	}
	return true;
}

void step_data_begin(struct thread *thread, const struct lone *lone, const uint64_t *values)
{
	struct step_data *own = step_data_of(thread);
	const struct block_operand *first = lone->operands;

	*own = (struct step_data){0};
	for (size_t i = 0; i < G_N_ELEMENTS(lone->operands) && first[i].size; i++)
		note_reach(own, &first[i], values);
	/* Later elements of a rep or a scatter can overwrite earlier ones. */
	if (first->data &&
	    (first->kind == TRACERD_READ ? fetch(thread->space, first, values, own->read)
					 : !x86_is_interruptible(lone->flags)))
		own->lone = lone;
	FOR_EACH_THREAD (other, thread->space) {
		struct step_data *theirs = step_data_of(other);

		if (other != thread && overlap(own->written, theirs->touched))
			theirs->lone = NULL;
		if (other != thread && overlap(theirs->written, own->touched))
			own->lone = NULL;
	}
}

static bool take_from_memory(struct thread *thread, const struct lone *lone, uint64_t *values)
{
	const struct step_data *own = step_data_of(thread);
	const struct block_operand *operands = lone->operands;
	uint8_t now[G_N_ELEMENTS(lone->operands)][OPERAND_MAX_DATA];

	for (size_t i = 0; i < G_N_ELEMENTS(now); i++)
		if (operands[i].data && !fetch(thread->space, &operands[i], values, now[i]))
			return false;
	if (operands->kind == TRACERD_READ) {
		if (!overlap(own->written, own->touched) &&
		    memcmp(now[0], own->read, sizeof(own->read)) != 0)
			return false;
		memcpy(now[0], own->read, sizeof(own->read));
	}
	for (size_t i = 0; i < G_N_ELEMENTS(now); i++)
		if (operands[i].data)
			memcpy(values + operands[i].data - 1, now[i],
			       operand_data_words(&operands[i]) * sizeof(*values));
	return true;
}

bool step_data_add(struct thread *thread, const struct lone *lone, uint64_t *values)
{
	return (step_data_of(thread)->lone == lone && take_from_memory(thread, lone, values)) ||
	       !lone->value_count || lone->values[lone->value_count - 1].source != X86_SOURCE_DATA;
}

void step_data_end(struct thread *thread)
{
	*step_data_of(thread) = (struct step_data){0};
}
