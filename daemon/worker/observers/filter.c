/* --watch in an exact trace: keeps only the watched accesses, each with its instruction. */
#include "daemon/worker/observers/modules.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/shapes.h"
#include "daemon/worker/observers/watches.h"
#include "daemon/worker/record/recorder.h"

#define BIT(number) (UINT64_C(1) << (number))

/* An instruction that has operands, or that hides its accesses. */
struct accessor {
	struct block_instruction instruction;
	uint32_t mapping;
	uint8_t position; /* in the run */
	uint8_t operand_count;
	const struct block_operand *operands;

	/* The block of it alone that was last needed: which operands it has, and their values. */
	uint64_t kept, path;
	uint32_t values;
};

/* What matters here of the runs with one run word. */
struct shape {
	uint64_t word; /* first, as the key */
	unsigned count;
	struct accessor accessors[]; /* and after those their operands */
};

struct filter {
	struct stage stage; /* first */
	const struct thread_watches *watches;
	struct shapes shapes;
	GArray *output; /* words */
};

static void filter_free(struct filter *filter)
{
	shapes_clear(&filter->shapes);
	g_array_unref(filter->output);
	g_free(filter);
}

static void *shape_new(const struct block *block)
{
	size_t operand_bytes =
		block->instructions[block->count - 1].operands_end * sizeof(*block->operands);
	struct shape *shape =
		g_malloc0(sizeof(*shape) + block->count * sizeof(struct accessor) + operand_bytes);
	const struct block_operand *operands =
		memcpy(shape->accessors + block->count, block->operands, operand_bytes);
	unsigned first = 0;

	for (unsigned i = 0; i < block->count; first = block->instructions[i++].operands_end) {
		const struct block_instruction *instruction = &block->instructions[i];

		if (instruction->operands_end > first ||
		    instruction->flags & TRACERD_INSTRUCTION_OPAQUE)
			shape->accessors[shape->count++] = (struct accessor){
				.instruction = *instruction,
				.mapping = block_mapping_at(block, i),
				.position = i,
				.operand_count = instruction->operands_end - first,
				.operands = operands + first,
			};
	}
	return shape;
}

static uint32_t values_of(const struct block_operand *operand)
{
	unsigned indices = operand->shape == SHAPE_GATHER
				   ? (operand->lanes * operand->index_size + 7) / sizeof(uint64_t)
				   : 0;

	return (operand->base == BLOCK_NO_VALUE ? 0 : BIT(operand->base)) |
	       (operand->shape == SHAPE_FIXED ? 0 : (BIT(1 + indices) - 1) << operand->extra) |
	       (operand->data ? (BIT(operand_data_words(operand)) - 1) << (operand->data - 1) : 0);
}

static uint8_t renumber(uint32_t values, uint8_t value)
{
	return value == BLOCK_NO_VALUE ? value : __builtin_popcount(values & (BIT(value) - 1));
}

static void define_excerpt(struct writer *writer, struct accessor *accessor)
{
	struct block block = {.mapping = accessor->mapping, .count = 1};
	unsigned count = 0;

	accessor->values = 0;
	for (unsigned i = 0; i < accessor->operand_count; i++) {
		if (accessor->kept & BIT(i)) {
			block.operands[count++] = accessor->operands[i];
			accessor->values |= values_of(&accessor->operands[i]);
		}
	}
	for (struct block_operand *operand = block.operands; operand < block.operands + count;
	     operand++) {
		operand->base = renumber(accessor->values, operand->base);
		if (operand->shape != SHAPE_FIXED)
			operand->extra = renumber(accessor->values, operand->extra);
		if (operand->data)
			operand->data = 1 + renumber(accessor->values, operand->data - 1);
	}
	block.instructions[0] = accessor->instruction;
	block.instructions[0].new_mapping = 0;
	block.instructions[0].operands_end = count;
	block.instructions[0].values_end = __builtin_popcount(accessor->values);
	accessor->path = writer_define_block(writer, &block);
}

/* The bits of the operand's mask that make this access; 0 if no mask tells its accesses apart. */
static uint64_t lanes_of(const struct block_operand *operand, const uint64_t *values,
			 const struct tracerd_record *access)
{
	if (operand->shape == SHAPE_GATHER)
		return BIT(access->lane);
	if (operand->shape != SHAPE_MASKED || operand->lanes != operand->elements)
		return 0;

	uint64_t start =
		operand->offset + (operand->base == BLOCK_NO_VALUE ? 0 : values[operand->base]);

	return UINT64_MAX >> (64 - access->size / operand->size)
				     << (access->address - start) / operand->size;
}

/* Whether any access of the operand is watched. *lanes gets the mask that keeps only those. */
static bool is_watched(const struct watch_list *list, const struct block_operand *operand,
		       const uint64_t *values, uint64_t *lanes)
{
	struct tracerd_record accesses[INSTRUCTION_MAX_ACCESSES];
	bool watched = false;

	if (operand->shape == SHAPE_FIXED && operand->base != BLOCK_NO_VALUE)
		return watch_list_find(list,
				       &(struct tracerd_record){
					       .kind = operand->kind,
					       .address = values[operand->base] + operand->offset,
					       .size = operand->size,
				       });
	for (size_t i = 0, count = block_operand_expand(operand, values, accesses); i < count;
	     i++) {
		if (watch_list_find(list, &accesses[i])) {
			watched = true;
			*lanes |= lanes_of(operand, values, &accesses[i]);
		}
	}
	return watched;
}

static void keep(struct filter *filter, struct accessor *accessor, uint64_t kept,
		 const uint64_t *values, const uint64_t *masks)
{
	uint64_t run[1 + BLOCK_MAX_VALUES];
	unsigned count = 0;

	if (!accessor->path || accessor->kept != kept) {
		accessor->kept = kept;
		define_excerpt(filter->shapes.writer, accessor);
	}
	for (uint32_t left = accessor->values; left; left &= left - 1)
		run[++count] = values[__builtin_ctz(left)];
	for (unsigned i = 0; i < accessor->operand_count; i++)
		if (masks[i])
			run[1 + renumber(accessor->values, accessor->operands[i].extra)] = masks[i];
	run[0] = run_word(accessor->path, count);
	g_array_append_vals(filter->output, run, 1 + count);
}

static void filter_run(struct filter *filter, struct shape *shape, const uint64_t *values,
		       unsigned skip)
{
	const struct watch_list *list = thread_watch_list(filter->watches);

	for (struct accessor *accessor = shape->accessors;
	     accessor < shape->accessors + shape->count; accessor++) {
		uint64_t kept = 0, masks[INSTRUCTION_MAX_OPERANDS];

		for (unsigned i = 0; i < accessor->operand_count; i++) {
			masks[i] = 0;
			if (is_watched(list, &accessor->operands[i], values, &masks[i]))
				kept |= BIT(i);
		}
		/* One whose accesses are unknown stays, so that the trace counts it as lost. */
		if ((kept || accessor->instruction.flags & TRACERD_INSTRUCTION_OPAQUE) &&
		    accessor->position >= skip)
			keep(filter, accessor, kept, values, masks);
	}
}

/* Returns the run's words, or 0 if it is not valid. */
static size_t take_run(struct filter *filter, const volatile uint64_t *words, size_t count,
		       unsigned skip)
{
	uint64_t run[1 + BLOCK_MAX_VALUES];
	void *shape;
	size_t size = shapes_read_run(&filter->shapes, words, count, run, &shape);

	if (!size)
		return 0;
	if (shape)
		filter_run(filter, shape, run + 1, skip);
	else
		g_array_append_vals(filter->output, run, size);
	return size;
}

static bool flush(struct filter *filter)
{
	struct stage *next = filter->stage.next;
	bool valid =
		next->append(next, (const uint64_t *)filter->output->data, filter->output->len);

	g_array_set_size(filter->output, 0);
	return valid;
}

static bool append(struct stage *stage, const uint64_t *words, size_t count)
{
	struct filter *filter = (struct filter *)stage;

	for (size_t size; count && (size = take_run(filter, words, count, 0)); count -= size)
		words += size;
	return flush(filter) && !count;
}

static bool append_tail(struct stage *stage, const uint64_t *run, unsigned skip)
{
	struct filter *filter = (struct filter *)stage;

	return take_run(filter, run, 1 + BLOCK_MAX_VALUES, skip) && flush(filter);
}

static DEFINE_PART(struct filter, filter_of, thread,
		   PART_FROM(struct filter, .stage = {append, append_tail, NULL},
			     .watches = thread_watches_of(owner),
			     .output = g_array_new(false, false, sizeof(uint64_t))),
		   filter_free);

static void start(const struct notice *n)
{
	shapes_init(&filter_of(n->thread)->shapes, n->tracer->job->writer, shape_new);
	recorder_add_stage(recorder_of(n->thread), &filter_of(n->thread)->stage);
}

static void look_up(const struct notice *n)
{
	if (regions_have_module(n->regions))
		watches_look_up(n->thread);
}

static void place_watches(const struct notice *n)
{
	thread_watches_update(n->thread);
}

static bool is_wanted(const struct request *request)
{
	return request->watch && request->mode != MODE_WATCH;
}

const struct observer filter_observer = {.is_wanted = is_wanted,
					 .on[ON_START] = start,
					 .on[ON_MAP] = look_up,
					 .on[ON_RESUME] = place_watches};
