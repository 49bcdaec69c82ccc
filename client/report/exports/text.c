/* Valgrind lackey's lines, and Dinero IV's extended din. */
#include "client/report/exports/format.h"

#define LONGEST_LINE 48

static inline void lackey_line(struct sink *sink, const char *prefix, uint64_t address,
			       uint64_t size)
{
	char *at = put_hex(mempcpy(sink_room(sink, LONGEST_LINE), prefix, 3), address, 8);

	sink->at = put_text(put_decimal(put_text(at, ","), size), "\n");
}

static const char *lackey_prefix(const struct tracerd_record *access)
{
	return access->kind == TRACERD_READ ? " L " : " S ";
}

static bool is_modify(const struct tracerd_record *first, const struct tracerd_record *second)
{
	return first->kind == TRACERD_READ && second->kind == TRACERD_WRITE &&
	       first->address == second->address && first->size == second->size;
}

static void lackey_rep(struct outlet *outlet, const struct step *step, uint64_t repeats)
{
	for (uint64_t element = 0; element < repeats; element++)
		for (size_t i = 0; i < step->count; i++)
			lackey_line(outlet->sink, lackey_prefix(&step->accesses[i]),
				    element_address(&step->accesses[i], element),
				    step->accesses[i].element_size);
	outlet->totals->split += repeats > 1 ? step->count : 0;
}

static void lackey_step(struct outlet *outlet, const struct step *step)
{
	const struct tracerd_record *end = step->accesses + step->count;

	lackey_line(outlet->sink, "I  ", step->instruction->pc, step->instruction->length);
	if (step_repeats(step)) {
		lackey_rep(outlet, step, step_repeats(step));
		return;
	}
	for (const struct tracerd_record *access = step->accesses; access < end; access++) {
		uint64_t element = access->element_size ? access->element_size : access->size;

		if (access->kind > TRACERD_WRITE) {
			outlet->totals->no_equivalent++;
		} else if (access + 1 < end && is_modify(access, access + 1)) {
			lackey_line(outlet->sink, " M ", access->address, access->size);
			access++;
		} else {
			for (uint64_t done = 0; done < access->size; done += element)
				lackey_line(outlet->sink, lackey_prefix(access),
					    access->address + done, element);
			outlet->totals->split += element < access->size;
		}
	}
}

const struct format lackey_format = {.name = "lackey", .mixes_threads = true, .step = lackey_step};

static inline void din_line(struct sink *sink, const char *prefix, uint64_t address, uint64_t size)
{
	char *at = put_hex(mempcpy(sink_room(sink, LONGEST_LINE), prefix, 2), address, 1);

	sink->at = put_text(put_hex(put_text(at, " "), size, 1), "\n");
}

static void din_access(struct outlet *outlet, const struct tracerd_record *access)
{
	if (access->kind == TRACERD_PREFETCH) {
		outlet->totals->no_equivalent++;
	} else if (access->kind == TRACERD_FLUSH) {
		din_line(outlet->sink, "c ", access->address, access->size);
		din_line(outlet->sink, "v ", access->address, access->size);
	} else {
		for (uint64_t done = 0, piece = 0; done < access->size; done += piece) {
			piece = first_piece(access->address + done, access->size - done);
			din_line(outlet->sink, access->kind == TRACERD_READ ? "r " : "w ",
				 access->address + done, piece);
		}
		outlet->totals->split += access->size > UINT16_MAX;
	}
}

static void din_step(struct outlet *outlet, const struct step *step)
{
	uint64_t repeats = outlet->expand_rep ? step_repeats(step) : 0;

	din_line(outlet->sink, "i ", step->instruction->pc, step->instruction->length);
	for (size_t i = 0; !repeats && i < step->count; i++)
		din_access(outlet, &step->accesses[i]);
	for (uint64_t element = 0; element < repeats; element++)
		for (size_t i = 0; i < step->count; i++)
			din_line(outlet->sink, step->accesses[i].kind == TRACERD_READ ? "r " : "w ",
				 element_address(&step->accesses[i], element),
				 step->accesses[i].element_size);
	outlet->totals->split += repeats > 1 ? step->count : 0;
}

const struct format din_format = {.name = "din", .mixes_threads = true, .step = din_step};
