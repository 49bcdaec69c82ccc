/* Valgrind lackey's lines, and Dinero IV's extended din. */
#include "client/report/exports/format.h"

#define LONGEST_LINE 48

typedef void line_writer(struct sink *sink, const char *prefix, uint64_t address, uint64_t size);

/* Neighbouring pages lie apart once they are translated. Returns how many lines it has written. */
static inline uint64_t write_lines(struct thread_output *output, line_writer *write,
				   const char *prefix, uint64_t address, uint64_t size)
{
	uint64_t lines = 1;

	for (uint64_t room; G_UNLIKELY(output->addressing) &&
			    size > (room = PHYSICAL_PAGE - address % PHYSICAL_PAGE);
	     lines++) {
		write(output->sink, prefix, output_address(output, address), room);
		address += room;
		size -= room;
	}
	write(output->sink, prefix, output_address(output, address), size);
	return lines;
}

static inline void lackey_line(struct sink *sink, const char *prefix, uint64_t address,
			       uint64_t size)
{
	char *at = put_hex(mempcpy(sink_room(sink, LONGEST_LINE), prefix, 3), address, 8);

	sink->at = put_text(put_decimal(put_text(at, ","), size), "\n");
}

static inline void lackey_access(struct thread_output *output, const struct tracerd_record *access,
				 uint64_t address, uint64_t size)
{
	output->totals->accesses += write_lines(
		output, lackey_line, access->kind == TRACERD_READ ? " L " : " S ", address, size);
}

static bool is_modify(const struct tracerd_record *first, const struct tracerd_record *second)
{
	return first->kind == TRACERD_READ && second->kind == TRACERD_WRITE &&
	       first->address == second->address && first->size == second->size;
}

static void lackey_step(struct thread_output *output, const struct export_step *step)
{
	const struct tracerd_record *end = step->accesses + step->count;
	uint64_t repeats = step->repeats;

	lackey_line(output->sink, "I  ", output_address(output, step->instruction->pc),
		    step->instruction->length);
	for (uint64_t element = 0; element < repeats; element++)
		write_element(output, step, element, lackey_access);
	for (const struct tracerd_record *access = step->accesses; !repeats && access < end;
	     access++) {
		uint64_t element = access->element_size ? access->element_size : access->size;

		if (access->kind > TRACERD_WRITE) {
			output->totals->no_equivalent++;
		} else if (access + 1 < end && is_modify(access, access + 1)) {
			output->totals->accesses += write_lines(output, lackey_line, " M ",
								access->address, access->size);
			access++;
		} else {
			for (uint64_t done = 0; done < access->size; done += element)
				lackey_access(output, access, access->address + done, element);
			output->totals->split += element < access->size;
		}
	}
}

const struct format lackey_format = {
	.name = "lackey", .mixes_threads = true, .expands_rep = true, .step = lackey_step};

static inline void din_line(struct sink *sink, const char *prefix, uint64_t address, uint64_t size)
{
	char *at = put_hex(mempcpy(sink_room(sink, LONGEST_LINE), prefix, 2), address, 1);

	sink->at = put_text(put_hex(put_text(at, " "), size, 1), "\n");
}

static inline void din_piece(struct thread_output *output, const struct tracerd_record *access,
			     uint64_t address, uint64_t size)
{
	output->totals->accesses += write_lines(
		output, din_line, access->kind == TRACERD_READ ? "r " : "w ", address, size);
}

static void din_access(struct thread_output *output, const struct tracerd_record *access)
{
	if (access->kind == TRACERD_PREFETCH) {
		output->totals->no_equivalent++;
	} else if (access->kind == TRACERD_FLUSH) {
		output->totals->accesses +=
			write_lines(output, din_line, "c ", access->address, access->size);
		output->totals->accesses +=
			write_lines(output, din_line, "v ", access->address, access->size);
	} else {
		write_in_pieces(output, access, din_piece);
	}
}

static void din_step(struct thread_output *output, const struct export_step *step)
{
	uint64_t repeats = step->repeats;

	din_line(output->sink, "i ", output_address(output, step->instruction->pc),
		 step->instruction->length);
	for (size_t i = 0; !repeats && i < step->count; i++)
		din_access(output, &step->accesses[i]);
	for (uint64_t element = 0; element < repeats; element++)
		write_element(output, step, element, din_piece);
}

const struct format din_format = {.name = "din", .mixes_threads = true, .step = din_step};
