#include "client/report/framework/addressing.h"

#include "client/report/framework/options.h"
#include "client/report/framework/trace.h"
#include "common/quantity.h"

#define MOST_MEMORY (UINT64_C(1) << 42)

struct addressing_options addressing_options;

static const char *const names[] = {"virtual", "physical", "allocated"};
static enum addresses asked = ADDRESSES_NOT_CHOSEN;
static uint64_t seed = 1, memory = UINT64_C(8) << 30;

struct allocated {
	uint32_t frame; /* 0 for none, which some formats take for no address */
	bool is_files;
};

struct page_of_file {
	uint64_t device, inode, offset;
	uint32_t frame;
};

struct addressing {
	struct trace *trace;
	enum addresses kind;
	uint64_t unknown; /* look-ups */

	GRand *random;
	struct sparse pages; /* struct allocated */
	struct table pages_of_files;
	/* uint32_t: the free frames are those at 1 to free_count, where 0 stands for the position.
	 */
	struct sparse pool;
	uint32_t free_count;
	bool is_used_up;
};

bool addressing_configure(enum addresses *chosen, GError **error)
{
	const struct addressing_options *given = &addressing_options;

	if (given->addresses && (asked = find_word(given->addresses, names, G_N_ELEMENTS(names))) ==
					ADDRESSES_NOT_CHOSEN)
		return fail(error, ERROR_USAGE,
			    "--addresses: '%s' is not virtual, physical or allocated",
			    given->addresses);
	if (given->seed || given->memory) {
		if (asked < ADDRESSES_ALLOCATED)
			return fail(error, ERROR_USAGE,
				    "--seed and --memory go with --addresses allocated");
		asked = ADDRESSES_ALLOCATED;
	}
	*chosen = asked;
	return option_number("--seed", given->seed, parse_count, &seed, error) &&
	       option_number("--memory", given->memory, parse_size, &memory, error) &&
	       (seed <= UINT32_MAX || fail(error, ERROR_USAGE, "--seed must be below 2^32")) &&
	       ((memory >= 1 << 20 && memory <= MOST_MEMORY) ||
		fail(error, ERROR_USAGE, "--memory must be from 1M to 4T"));
}

bool addressing_start(struct addressing **out, struct trace *trace, enum addresses otherwise,
		      enum addresses without_frames, GError **error)
{
	enum addresses kind = asked == ADDRESSES_NOT_CHOSEN ? otherwise : asked;

	if (kind == ADDRESSES_PHYSICAL && !json_is_true(json_at(trace->header, "physical"))) {
		if (asked == kind)
			return fail(error, ERROR_UNSUPPORTED,
				    "it has no physical addresses; record it with --physical as "
				    "root, or give --addresses allocated");
		kind = without_frames;
	}
	*out = NULL;
	if (kind == ADDRESSES_VIRTUAL)
		return true;

	struct addressing *addressing = *out = SCOPE_NEW(struct addressing, 1);

	*addressing = (struct addressing){trace, kind,
					  .random = OWNED(g_rand_new_with_seed(seed), g_rand_free),
					  .free_count = memory / PHYSICAL_PAGE - 1};
	sparse_init(&addressing->pages, sizeof(struct allocated), "the table of pages");
	sparse_init(&addressing->pool, sizeof(uint32_t), "the free pages");
	return true;
}

static uint32_t free_frame(struct addressing *addressing, uint32_t position)
{
	return *SPARSE_AT(&addressing->pool, uint32_t, 0, position) ?: position;
}

static uint32_t take_frame(struct addressing *addressing)
{
	addressing->is_used_up |= !addressing->free_count;
	if (addressing->is_used_up)
		return 0;

	uint32_t position =
		g_rand_int_range(addressing->random, 1, (int32_t)addressing->free_count + 1);
	uint32_t frame = free_frame(addressing, position),
		 last = free_frame(addressing, addressing->free_count--);

	*SPARSE_AT(&addressing->pool, uint32_t, 0, position) = last;
	return frame;
}

static void give_back(void *context, G_GNUC_UNUSED uint32_t space, G_GNUC_UNUSED uint64_t number,
		      void *item)
{
	struct addressing *addressing = context;
	struct allocated *page = item;

	if (page->frame && !page->is_files)
		*SPARSE_AT(&addressing->pool, uint32_t, 0, ++addressing->free_count) = page->frame;
	*page = (struct allocated){0};
}

bool addressing_follow(struct addressing *addressing, const struct tracerd_batch *batch,
		       GError **error)
{
	/* Such an event begins its batch. */
	if (batch->count && batch->records->kind == TRACERD_UNMAP) {
		const uint64_t *range = batch->records->event->fields;

		sparse_visit_range(&addressing->pages, batch->space, range[0] / PHYSICAL_PAGE,
				   range[0] / PHYSICAL_PAGE + range[1] / PHYSICAL_PAGE, give_back,
				   addressing);
	}
	return !addressing->is_used_up ||
	       fail(error, ERROR_USAGE,
		    "%s: the program touches more pages than --memory holds; raise it",
		    addressing->trace->name);
}

/* Processes share a file's pages, unless they can have copies of their own. */
static struct allocated allocate(struct addressing *addressing, uint32_t space, uint64_t page)
{
	const struct range *range =
		ranges_at(program_space(addressing->trace->program, space)->mapped, page);
	const struct tracerd_mapping *mapping = range ? range->value : NULL;

	if (!mapping || !(mapping->device | mapping->inode) ||
	    (mapping->flags & (TRACERD_MAPPING_SHARED | TRACERD_MAPPING_WRITE)) ==
		    TRACERD_MAPPING_WRITE)
		return (struct allocated){.frame = take_frame(addressing)};

	struct page_of_file like = {mapping->device, mapping->inode,
				    page - mapping->start + mapping->offset, 0};
	struct page_of_file *row = TABLE_ROW(&addressing->pages_of_files, &like, frame);

	row->frame = row->frame ?: take_frame(addressing);
	return (struct allocated){row->frame, true};
}

uint64_t addressing_translate(struct addressing *addressing, uint32_t space, uint64_t address)
{
	if (addressing->kind == ADDRESSES_PHYSICAL) {
		uint64_t physical =
			frames_translate(&addressing->trace->program->frames, space, address);

		addressing->unknown += !physical;
		return physical;
	}

	struct allocated *page =
		SPARSE_AT(&addressing->pages, struct allocated, space, address / PHYSICAL_PAGE);

	if (G_UNLIKELY(!page->frame))
		*page = allocate(addressing, space, address - address % PHYSICAL_PAGE);
	return (uint64_t)page->frame * PHYSICAL_PAGE + address % PHYSICAL_PAGE;
}

void addressing_describe(const struct addressing *addressing, json_t *result)
{
	json_object_set_new(result, "addresses",
			    json_string(names[addressing ? addressing->kind : ADDRESSES_VIRTUAL]));
	if (addressing && addressing->kind == ADDRESSES_ALLOCATED) {
		json_set_count(result, "seed", seed);
		json_set_count(result, "memory", memory);
	}
	if (addressing && addressing->unknown)
		trace_warn(addressing->trace,
			   "some pages have no physical address in the trace, and "
			   "keep their virtual one");
}
