/* Misuse of the heap, and crashes: as JSON, as trace-report-heap(1) describes it, and as text. */
#pragma once

#include "client/model/calls.h"
#include "client/symbols/code_roles.h"

struct findings {
	struct program *program;
	void (*announce)(const json_t *finding); /* gets each new one; may be NULL */
	json_t *list;				 /* equal findings are counted in the first */
	json_t *by_key;
	struct table code_roles;
	struct dense instruction_roles;
	GHashTable *spaces; /* a finding -> its address space, plus 1 */

	uint64_t allocations, frees;
	/* For findings_miss_allocator(). */
	struct dense callers;
	uint64_t own_blocks, mapped_bytes;
};

struct findings *findings_new(struct program *program);
/* In place of program_follow(): also finds bad frees, and what the heap can tell of a crash. */
void findings_follow(struct findings *findings, const struct tracerd_batch *batch,
		     const struct tracerd_record *record);
/* Counts one more finding with this key, and returns true, if there has been one. */
bool findings_count_again(struct findings *findings, const char *key);
/* Takes the finding. key may be NULL. */
void findings_add(struct findings *findings, uint32_t space, const char *key, json_t *finding);
/* Whether the program has mapped memory for itself, and has hardly called an allocator that we
 * know. */
bool findings_miss_allocator(const struct findings *findings);
#define MISSED_ALLOCATOR                                                                          \
	"the program maps its memory itself and calls no known allocator, so its blocks are not " \
	"checked; name its own functions with trace-attach --allocator"

json_t *finding_new(const char *kind, const struct tracerd_batch *batch, uint64_t address);
/* Says where the address is with regard to the block, and gives the block's history. */
void finding_set_block(json_t *finding, struct program *program, const struct heap *heap,
		       const struct heap_block *block, uint64_t address);
/* Does that with the block that the address is likely about, if there is one. */
void finding_find_block(json_t *finding, struct program *program, const struct heap *heap,
			uint64_t address, bool is_unmapped);
/* Adds the latest, if the heap's process has made any. */
void finding_set_launches(json_t *finding, struct program *program, const struct heap *heap);
void finding_explain_crash(json_t *crash, struct program *program, const struct heap *heap);
json_t *family_to_json(const struct program *program, uint64_t family);
/* Appends the frames at this pc, inlined ones first. Pass a return address less one. */
void frames_append(json_t *frames, struct module *module, uint64_t pc);
json_t *frames_of_stack(struct program *program, uint32_t space, uint64_t id);
json_t *frames_of_trail(struct program *program, const struct call_trail *trail);
/* {"tid", "time_ns", "stack"}; NULL if there was no such call. */
json_t *call_to_json(struct program *program, uint32_t space, const struct heap_call *call);

/* Whole lines, escaped for a terminal. */
void finding_print(FILE *out, const json_t *finding);
void frames_print(FILE *out, const json_t *frames);
/* Only what it says of a block, and of launches. */
void finding_print_block(FILE *out, const json_t *finding);
/* An access, as history.h gives it, after these words. */
void past_access_print(FILE *out, const char *before, const json_t *access);
/* What provenance.h adds to a crash. */
void provenance_print(FILE *out, const json_t *crash);
