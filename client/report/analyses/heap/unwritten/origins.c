/* Where unwritten bytes come from, whether another thread may have written them, and the findings.
 */
#include "client/model/findings/blame.h"
#include "client/report/analyses/heap/unwritten/state.h"

#include <inttypes.h>

struct report {
	json_t *finding;
	uint32_t origin, space;
	uint64_t count;
};

static void report_clear(void *report)
{
	json_decref(((struct report *)report)->finding);
}

struct unwritten *unwritten_new(struct findings *findings)
{
	struct unwritten *unwritten = SCOPE_NEW(struct unwritten, 1);

	unwritten->findings = findings;
	unwritten->origins = g_array_set_size(SCOPE_ARRAY(struct origin), 1);
	unwritten->origin_of_stack = SCOPE_MAP();
	unwritten->reports = SCOPE_ARRAY(struct report);
	g_array_set_clear_func(unwritten->reports, report_clear);
	unwritten->reported = SCOPE_STRING_MAP();
	unwritten->spans = SCOPE_ARRAY(struct unwritten_span);
	return unwritten;
}

static struct origin *origin_at(const struct unwritten *unwritten, uint32_t number)
{
	return &g_array_index(unwritten->origins, struct origin, number);
}

static uint32_t add_origin(struct unwritten *unwritten, struct origin origin)
{
	origin.space = unwritten->batch->space;
	return g_array_append_val(unwritten->origins, origin)->len - 1;
}

uint32_t origin_of_frame(struct unwritten *unwritten, const struct tracerd_instruction *instruction)
{
	uint32_t *origin = DENSE_AT(&unwritten->origin_of_frame, uint32_t, instruction->index);

	return *origin ?: (*origin = add_origin(unwritten, (struct origin){.frame = instruction}));
}

uint32_t origin_of_block(struct unwritten *unwritten, uint64_t stack)
{
	uint32_t origin =
		GPOINTER_TO_UINT(g_hash_table_lookup(unwritten->origin_of_stack, KEY(stack)));

	if (!origin) {
		origin = add_origin(unwritten,
				    (struct origin){.allocated = call_by(unwritten->batch, stack)});
		g_hash_table_insert(unwritten->origin_of_stack, KEY(stack), KEY(origin));
	}
	return origin;
}

/* The last thread but this one to write to the page. */
static struct writer other_writer(const struct unwritten *unwritten, uint64_t address)
{
	const struct writer *writers =
		shadow_region(unwritten->shadow, address)->writers[page_in_region(address)];

	return writers[writers[0].thread == unwritten->thread->writer.thread];
}

static bool is_being_written(struct unwritten *unwritten, uint64_t address)
{
	struct writer writer = other_writer(unwritten, address);

	return writer.thread &&
	       (*DENSE_AT(&unwritten->threads, struct tainted_thread *, writer.thread - 1))
			       ->writer.stretch == writer.stretch;
}

void mark_unwritten(struct unwritten *unwritten, uint64_t address, uint64_t size, uint32_t origin)
{
	if (!unwritten->is_shared) {
		shadow_fill(unwritten->shadow, address, size, origin);
		return;
	}
	for (uint64_t piece; size && size < UINT64_C(1) << 40; address += piece, size -= piece) {
		piece = MIN(size, SHADOW_PAGE - address % SHADOW_PAGE);
		shadow_fill(unwritten->shadow, address, piece,
			    is_being_written(unwritten, address) ? 0 : origin);
	}
}

void mark_written(struct unwritten *unwritten, uint64_t address, uint64_t size)
{
	shadow_fill(unwritten->shadow, address, size, 0);
	for (uint64_t at = address & -SHADOW_PAGE;
	     unwritten->is_shared && size <= UINT32_MAX && at < address + size; at += SHADOW_PAGE)
		note_writer(unwritten, shadow_region(unwritten->shadow, at), at);
}

void note_doubt(struct unwritten *unwritten, uint64_t address, uint32_t origin)
{
	if (unwritten->is_shared)
		g_array_append_val(unwritten->thread->doubts, ((struct doubt){address, origin}));
}

void end_stretch(struct unwritten *unwritten)
{
	struct tainted_thread *thread = unwritten->thread;

	FOR_EACH (const struct doubt, doubt, thread->doubts)
		if (other_writer(unwritten, doubt->address).thread &&
		    shadow_is_written(shadow_region(unwritten->shadow, doubt->address),
				      doubt->address, 1))
			origin_at(unwritten, doubt->origin)->is_raced = true;
	thread->doubts->len = 0;
	thread->writer.stretch++;
}

static json_t *describe_origin(struct program *program, const struct origin *origin)
{
	if (!origin->frame)
		return json_pack("{ssso*}", "kind", "heap", "allocated",
				 call_to_json(program, origin->space, &origin->allocated));
	return json_pack("{ssso}", "kind", "stack", "stack",
			 frames_of_trail(program, &(struct call_trail){origin->frame->mapping,
								       .pc = origin->frame->pc}));
}

json_t *report_use(struct unwritten *unwritten, const char *use,
		   const struct tracerd_instruction *instruction,
		   const struct tracerd_record *event, uint32_t origin)
{
	struct program *program = unwritten->findings->program;
	const struct tracerd_batch *batch = unwritten->batch;
	struct call_trail trail;

	if (!origin || !unwritten->is_selected || unwritten->is_blind ||
	    unwritten->thread->in_allocator)
		return NULL;
	calls_trail(program, batch, instruction, event, &trail);

	/* printf, say, branches on a number and indexes a table with it. */
	g_autofree char *key =
		g_strdup_printf("%" PRIx64 " %u", trail_site(program, &trail), origin);
	size_t known = GPOINTER_TO_SIZE(g_hash_table_lookup(unwritten->reported, key));

	if (known) {
		g_array_index(unwritten->reports, struct report, known - 1).count++;
		return NULL;
	}
	if (trail_is_allocators(unwritten->findings, &trail))
		return NULL;

	const struct report report = {finding_new("uninitialised", batch, 0), origin, batch->space,
				      1};

	json_object_del(report.finding, "address");
	json_object_update_new(report.finding,
			       json_pack("{sssoso}", "use", use, "stack",
					 frames_of_trail(program, &trail), "origin",
					 describe_origin(program, origin_at(unwritten, origin))));
	g_hash_table_insert(unwritten->reported, g_steal_pointer(&key),
			    KEY(g_array_append_val(unwritten->reports, report)->len));
	return report.finding;
}

void unwritten_finish(struct unwritten *unwritten)
{
	FOR_EACH (const struct report, report, unwritten->reports) {
		if (origin_at(unwritten, report->origin)->is_raced)
			continue;
		findings_add(unwritten->findings, report->space, NULL,
			     json_incref(report->finding));
		json_set_count(report->finding, "count", report->count);
	}
}

bool unwritten_is_blind(const struct unwritten *unwritten)
{
	return unwritten->is_blind;
}
