/* The census of an attached job's heap: lets it read through the worker, and notes what it finds.
 */
#include "client/attach/census/census.h"

#include "client/attach/questions/questions.h"
#include "common/cleanup.h"

const uint8_t *read_through_worker(void *context, const struct memory_range *ranges, size_t count,
				   size_t bytes)
{
	struct questions *questions = context;

	if (questions->is_cut_off)
		return NULL;

	struct message_bytes memory = questions->exchange(
		questions->exchange_context,
		PACK(census_answer, .reads = {ranges, count * sizeof(*ranges)}));

	questions->is_cut_off = !memory.data;
	return memory.size == bytes ? memory.data : NULL;
}

/* Code that only counts instructions, between windows, does not log them. */
static bool sees_frees(const struct request *request)
{
	return request->allocations ||
	       (request_is_exact(request) &&
		(request->function || !(request->trace_after || request->retrace_every)));
}

void census_ask_for(struct questions *questions, struct request *request)
{
	request->census = (!questions->options->command || request->mode == MODE_BURSTS) &&
			  questions->options->output && !request->watch &&
			  request->mode != MODE_FAULTS;
	questions->census.noted = SCOPE_STRING_MAP();
	questions->census.state = census_new(questions->symbolizer, sees_frees(request),
					     read_through_worker, questions);
}

static bool note(struct questions *questions, uint64_t id, const GArray *blocks, const char *names)
{
	return names && strlen(names) <= LARGEST_NOTE &&
	       output_note(questions->output, TRACERD_NOTE_BLOCK_NAMES, id, names, strlen(names),
			   questions->failure) &&
	       output_note(questions->output, TRACERD_NOTE_BLOCKS, id, blocks->data,
			   blocks->len * sizeof(struct census_block), questions->failure);
}

/* A steady job's censuses are all alike. Returns the id, or 0. */
static uint64_t note_once(struct questions *questions, const GArray *blocks, const char *names)
{
	g_autofree char *hash = g_compute_hmac_for_string(
		G_CHECKSUM_SHA256, (const guchar *)blocks->data ?: (const guchar *)"",
		blocks->len * sizeof(struct census_block), names ?: "", -1);
	uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(questions->census.noted, hash));

	if (id)
		return id;
	id = g_hash_table_size(questions->census.noted) + 1;
	if (!note(questions, id, blocks, names))
		return 0;
	g_hash_table_insert(questions->census.noted, g_steal_pointer(&hash), KEY(id));
	return id;
}

json_t *answer_census(struct questions *questions, const void *body)
{
	const struct census_question *question = body;

	if (!question->is_held || question->is_further)
		census_prepare(questions->census.state, question->tid,
			       question->can_read && !question->is_further,
			       (int64_t)question->patience_us);
	if ((!question->is_held && !question->patience_us) || !question->can_read)
		return NULL;

	struct pieces pieces =
		census_take(questions->census.state, question->tid, question->registers.data,
			    question->registers.size / sizeof(struct user_regs_struct));
	g_autoptr(GArray) blocks = pieces.blocks;
	g_autoptr(json_t) names =
		json_pack("{sbsbso}", "frees", sees_frees(&questions->options->request), "renewed",
			  question->patience_us != 0, "names", pieces.names);
	g_autofree char *text = json_dumps(names, JSON_COMPACT);

	if (question->patience_us)
		return PACK(census_answer, .notes = note_once(questions, blocks, text));

	uint64_t id = question->is_further && blocks->len ? note_once(questions, blocks, text) : 0;

	if (!blocks->len || (question->is_further ? !id : !note(questions, 0, blocks, text)))
		return NULL;

	uint8_t *filter = g_malloc0(CENSUS_FILTER_BYTES);
	G_GNUC_UNUSED g_autoptr(GBytes) owner = g_bytes_new_take(filter, CENSUS_FILTER_BYTES);

	FOR_EACH (const struct census_block, block, blocks) {
		size_t bit = census_filter_bit(block->start);

		filter[bit / 8] |= !block->continues << bit % 8;
	}
	questions->census.wants_frees = sees_frees(&questions->options->request);
	return PACK(census_answer, .filter = {filter, CENSUS_FILTER_BYTES}, .notes = id);
}
