/* The functions that add one definition leave its span bad if it is invalid. */
#include "proto/read/definitions.h"

#include "proto/format/block_bytes.h"
#include "proto/format/predict.h"

#include <string.h>
#include <xxhash.h>

static uint64_t hash_instruction(const void *item, uint64_t seed)
{
	const struct tracerd_instruction *instruction = item;

	seed = XXH3_64bits_withSeed(instruction->bytes, sizeof(instruction->bytes), seed);
	return XXH3_64bits_withSeed(item, offsetof(struct tracerd_instruction, index), seed);
}

static bool instructions_equal(const void *one, const void *other)
{
	const struct tracerd_instruction *a = one, *b = other;

	return a->pc == b->pc && a->target == b->target && a->mapping == b->mapping &&
	       a->branch == b->branch && a->flags == b->flags && a->length == b->length &&
	       memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

static uint64_t hash_note(const void *item, uint64_t seed)
{
	return XXH3_64bits_withSeed(item, offsetof(struct note, bytes), seed);
}

static bool notes_equal(const void *one, const void *other)
{
	const struct note *a = one, *b = other;

	return a->type == b->type && a->id == b->id;
}

void definitions_init(struct definitions *definitions, struct context *context, uint32_t want)
{
	*definitions = (struct definitions){
		.context = context,
		.want = want,
		.instructions = {.hash = hash_instruction, .equal = instructions_equal},
		.notes = {.hash = hash_note, .equal = notes_equal},
	};
}

static void add_thread(struct definitions *definitions, struct span *span)
{
	struct thread_identity thread;

	thread.pid = take_at_most(span, UINT32_MAX);
	thread.tid = take_at_most(span, UINT32_MAX);
	thread.space = take_at_most(span, definitions->spaces);
	if (thread.space == definitions->spaces)
		definitions->spaces++;
	if (!span->bad)
		ARRAY_ADD(definitions->context, definitions->threads, thread);
}

static void add_mapping(struct definitions *definitions, struct span *span)
{
	struct tracerd_mapping *mapping = context_keep(definitions->context, sizeof(*mapping));
	size_t size;

	mapping->id = definitions->mappings.count + 1;
	mapping->flags = take_at_most(span, UINT32_MAX);
	mapping->start = take_varint(span);
	mapping->end = mapping->start + take_at_most(span, UINT64_MAX - mapping->start);
	mapping->offset = take_varint(span);
	mapping->device = take_varint(span);
	mapping->inode = take_varint(span);

	const uint8_t *path = take_data(span, &size);

	if (!path)
		return;
	mapping->path = context_keep_copy(definitions->context, path, size);
	extents_add(&definitions->extents, mapping);
	ARRAY_ADD(definitions->context, definitions->mappings, mapping);
}

static void add_note(struct definitions *definitions, struct span *span)
{
	struct note *note = context_keep(definitions->context, sizeof(*note));

	note->type = take_at_most(span, UINT32_MAX);
	note->id = take_varint(span);

	const uint8_t *bytes = take_data(span, &note->size);

	if (!bytes)
		return;
	note->bytes = context_keep_copy(definitions->context, bytes, note->size);
	table_add(definitions->context, &definitions->notes, note);

	ARRAY_ADD(definitions->context, definitions->notes_in_order, note);
}

static const struct tracerd_instruction *
intern(struct definitions *definitions, const struct block_instruction *from, uint32_t mapping)
{
	struct tracerd_instruction key = {
		.pc = from->pc,
		.target = from->target,
		.mapping = mapping ? definitions->mappings.items[mapping - 1] : NULL,
		.index = definitions->instructions.count,
		.branch = from->branch,
		.flags = from->flags,
		.length = from->length,
	};

	memcpy(key.bytes, from->bytes, sizeof(key.bytes));

	const struct tracerd_instruction *known = table_find(&definitions->instructions, &key);

	if (known)
		return known;

	struct tracerd_instruction *fresh = context_keep(definitions->context, sizeof(*fresh));

	*fresh = key;
	table_add(definitions->context, &definitions->instructions, fresh);
	return fresh;
}

static bool varies(const struct block_operand *operand)
{
	return operand->shape != SHAPE_FIXED && operand->shape != SHAPE_BIT;
}

static const struct tracerd_fixed_accesses *sum_fixed(struct context *context,
						      const struct block *from)
{
	struct tracerd_fixed_accesses *fixed = context_keep(context, from->count * sizeof(*fixed));
	struct tracerd_fixed_accesses sum = {0};
	const struct block_operand *operand = from->operands;

	for (unsigned i = 0; i < from->count; i++) {
		for (; operand < from->operands + from->instructions[i].operands_end; operand++) {
			if (varies(operand))
				continue;
			sum.count[operand->kind - TRACERD_READ]++;
			sum.bytes[operand->kind - TRACERD_READ] += operand->size;
		}
		fixed[i] = sum;
	}
	return fixed;
}

static struct kept_block *keep_block(struct definitions *definitions, const struct block *from,
				     struct span bytes)
{
	struct context *context = definitions->context;
	struct kept_block *block = context_keep(context, sizeof(*block));
	const struct tracerd_instruction **instructions =
		context_keep(context, from->count * sizeof(void *));

	for (uint32_t i = 0, mapping = from->mapping; i < from->count; i++) {
		mapping = from->instructions[i].new_mapping ?: mapping;
		instructions[i] = intern(definitions, &from->instructions[i], mapping);
	}
	*block = (struct kept_block){
		.public = {definitions->blocks++, from->count, instructions, NULL}};
	/* The sums are large, and only block records lead to them. */
	if (definitions->want & TRACERD_WANT_BLOCKS)
		block->public.fixed = sum_fixed(context, from);
	if (definitions->want & WANT_RUNS)
		block->bytes = span_of(context_keep_copy(context, bytes.at, span_left(&bytes)),
				       span_left(&bytes));
	return block;
}

static bool is_wanted(const struct definitions *definitions, const struct block_operand *operand)
{
	return definitions->want & TRACERD_WANT_ACCESSES ||
	       (definitions->want & TRACERD_WANT_VARYING_ACCESSES && varies(operand));
}

/* Whoever takes whole runs works out their accesses from the values. */
static bool needs_step(const struct definitions *definitions, const struct block_operand *operand)
{
	return is_wanted(definitions, operand) ||
	       (definitions->want & WANT_RUNS &&
		(operand->shape == SHAPE_RANGE || operand->shape == SHAPE_STRING));
}

static struct step plan_operand(struct definitions *definitions,
				const struct block_operand *operand,
				const struct tracerd_instruction *instruction)
{
	bool has_base = operand->base != BLOCK_NO_VALUE;
	bool with_data = operand->data && definitions->want & TRACERD_WANT_VALUES;

	if (operand->shape == SHAPE_FIXED && !with_data)
		return (struct step){
			.offset = operand->offset,
			.instruction = instruction,
			.size = operand->size,
			.kind = operand->kind,
			.base = has_base ? operand->base : 0,
			.base_mask = -has_base,
		};

	struct special_step special = {instruction, *operand, is_wanted(definitions, operand)};

	special.operand.data *= with_data;
	return (struct step){
		.kind = STEP_SPECIAL,
		.special = context_keep_copy(definitions->context, &special, sizeof(special)),
	};
}

static void add_paths(struct definitions *definitions, const struct block *from,
		      const struct tracerd_block *block)
{
	struct step steps[BLOCK_MAX_INSTRUCTIONS + BLOCK_MAX_OPERANDS];
	struct path paths[BLOCK_MAX_INSTRUCTIONS];
	struct path path = {
		.block = block, .pc = from->instructions[0].pc, .row = definitions->rows};
	const struct block_operand *operand = from->operands;

	for (unsigned i = 0; i < from->count; i++) {
		const struct tracerd_instruction *instruction = block->instructions[i];

		if (definitions->want & TRACERD_WANT_INSTRUCTIONS)
			steps[path.step_count++] = (struct step){
				.offset = instruction->pc,
				.instruction = instruction,
				.size = instruction->length,
				.kind = TRACERD_INSTR,
			};
		for (; operand < from->operands + from->instructions[i].operands_end; operand++) {
			if (!needs_step(definitions, operand))
				continue;
			steps[path.step_count] = plan_operand(definitions, operand, instruction);
			path.has_special |= steps[path.step_count++].kind == STEP_SPECIAL;
		}
		path.length++;
		path.values = from->instructions[i].values_end;
		path.opaque += !!(instruction->flags & TRACERD_INSTRUCTION_OPAQUE);
		paths[i] = path;
	}
	definitions->rows += rows_of(path.values);

	const struct step *kept =
		context_keep_copy(definitions->context, steps, path.step_count * sizeof(*steps));

	for (unsigned i = 0; i < from->count; i++) {
		paths[i].steps = kept;
		ARRAY_ADD(definitions->context, definitions->paths, paths[i]);
	}
}

static void add_block(struct definitions *definitions, struct span *span)
{
	struct span bytes = *span;
	struct block from;

	if (take_block(span, &from) && block_has_mappings_up_to(&from, definitions->mappings.count))
		add_paths(definitions, &from, &keep_block(definitions, &from, bytes)->public);
	else
		span->bad = true;
}

static void add_definition(struct definitions *definitions, uint64_t type, struct span *span)
{
	if (definitions->guard && (type == DEFINE_MAPPING || type == DEFINE_NOTE))
		definitions->guard(definitions->guard_context);
	if (type == DEFINE_THREAD)
		add_thread(definitions, span);
	else if (type == DEFINE_MAPPING)
		add_mapping(definitions, span);
	else if (type == DEFINE_BLOCK)
		add_block(definitions, span);
	else if (type == DEFINE_NOTE)
		add_note(definitions, span);
}

void definitions_add(struct definitions *definitions, struct span section, uint64_t offset)
{
	while (span_left(&section)) {
		uint64_t type = take_varint(&section);
		uint64_t size = take_varint(&section);
		const uint8_t *bytes = take_bytes(&section, size);
		struct span body = section.bad ? section : span_of(bytes, size);

		if (!body.bad)
			add_definition(definitions, type, &body);
		if (body.bad)
			context_damaged(definitions->context, offset, "a definition is invalid");
	}
}
