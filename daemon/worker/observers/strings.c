#include "daemon/worker/observers/strings.h"

#include <wchar.h>

/* A search that finds nothing has read all of its string, but one that does may skip most. */
#define SEARCHED_AHEAD 256
#define PIECE_BYTES 16384

/* A `limit` of 1 stands for the hook's. */
static const struct string_walk walks[STRING_FORMS][STRING_WALKS] = {
	[STRING_LENGTH] = {{1, 1, .stops_at_zero = true}},
	[STRING_FIND] = {{1, .stops_at_zero = true, .stops_at_value = true}},
	[STRING_COPY] = {{0}, {2, 1, .stops_at_zero = true}},
	[STRING_APPEND] = {{1, .stops_at_zero = true}, {2, 1, .stops_at_zero = true}},
	[STRING_COMPARE] = {{1, 1, .stops_at_zero = true, .compares = true}},
	[STRING_COMPARE_FOLDED] = {{1, 1, .stops_at_zero = true, .compares = true, .folds = true}},
	[STRING_SPAN] = {{0}, {2, .stops_at_zero = true}},
	[STRING_FIND_ANY] = {{1, 0, SEARCHED_AHEAD, .stops_at_zero = true},
			     {2, .stops_at_zero = true}},
	[STRING_FIND_STRING] = {{1, 0, SEARCHED_AHEAD, .stops_at_zero = true},
				{2, .stops_at_zero = true}},
	[MEMORY_FIND] = {{1, 1, .stops_at_value = true}},
	[MEMORY_COMPARE] = {{1, 1, .compares = true}},
};

static unsigned width_of(union hook hook)
{
	return hook.kind == HOOK_STRING && hook.width == sizeof(wchar_t) ? sizeof(wchar_t) : 1;
}

struct string_walk string_walk(union hook hook, unsigned number)
{
	uint8_t limit = MIN(hook.arguments[HOOK_COUNT], HOOK_ARGUMENTS);

	if (hook.kind == HOOK_DUPLICATOR && !number)
		return (struct string_walk){MIN(hook.arguments[HOOK_SIZE], HOOK_ARGUMENTS), limit,
					    .stops_at_zero = true};
	if (hook.kind != HOOK_STRING || hook.form >= STRING_FORMS)
		return (struct string_walk){0};

	struct string_walk walk = walks[hook.form][number];

	walk.limit = walk.limit ? limit : 0;
	return walk;
}

static uint32_t element_at(const uint8_t *bytes, unsigned width, bool folds)
{
	uint32_t element = 0;

	memcpy(&element, bytes, width);
	return folds ? (uint8_t)g_ascii_tolower((char)element) : element;
}

uint64_t string_measure(const struct space *space, union hook hook, unsigned number,
			const uint64_t *arguments)
{
	const struct string_walk walk = string_walk(hook, number);
	unsigned width = width_of(hook);
	uint64_t limit = walk.limit ? arguments[walk.limit] : walk.most ?: UINT64_MAX, passed = 0;
	uint32_t value = element_at((const uint8_t *)&arguments[2], width, false);
	uint8_t own[PIECE_BYTES], other[PIECE_BYTES];

	/* Most are short, and a page that the routine does not reach should stay as it is. */
	for (size_t piece = 256; walk.pointer && passed < limit;
	     piece = MIN(2 * piece, PIECE_BYTES)) {
		size_t size =
			space_read(space, arguments[walk.pointer] + passed * width, own, piece);

		if (walk.compares)
			size = space_read(space, arguments[2] + passed * width, other, size);
		if (size < width)
			break;
		for (size_t at = 0; at + width <= size && passed < limit; at += width, passed++) {
			uint32_t element = element_at(own + at, width, walk.folds);

			if ((walk.stops_at_zero && !element) ||
			    (walk.stops_at_value && element == value) ||
			    (walk.compares && element != element_at(other + at, width, walk.folds)))
				return passed;
		}
	}
	return passed;
}

/* The element at which a walk stops has been read too. */
static uint64_t bytes_walked(const struct string_entry *entry, unsigned number)
{
	const struct string_walk walk = string_walk(entry->hook, number);
	uint64_t limit = walk.limit ? entry->limit : walk.most ?: UINT64_MAX;

	return walk.pointer ? MIN(entry->passed[number] + 1, limit) * width_of(entry->hook) : 0;
}

bool string_record_entry(struct recorder *recorder, const struct string_entry *entry)
{
	enum string_form form = entry->hook.form;
	bool needs_result = form == STRING_SPAN || form == STRING_FIND_ANY ||
			    form == STRING_FIND_STRING || form == MEMORY_FIND_LAST;
	uint64_t first = needs_result ? 0 : bytes_walked(entry, 0);
	uint64_t second = string_walk(entry->hook, 0).compares ? first : bytes_walked(entry, 1);

	RECORD_EVENT(recorder, TRACERD_STRING_READ, entry->first, first, second ? entry->second : 0,
		     second, entry->pc, entry->sp);
	return needs_result;
}

void string_record_result(struct recorder *recorder, const struct string_entry *entry,
			  uint64_t result)
{
	unsigned width = width_of(entry->hook);
	uint64_t start = entry->first, size = bytes_walked(entry, 0);

	if (entry->hook.form == STRING_SPAN) {
		size = (result + 1) * width;
	} else if (entry->hook.form == MEMORY_FIND_LAST) {
		start = result ?: start;
		size = entry->first + entry->limit - start;
	} else if (result) {
		size = result - start +
		       (entry->hook.form == STRING_FIND_STRING ? entry->passed[1] : 1) * width;
	} else if (!entry->passed[1]) {
		size = 0;
	}
	if (size && size < USER_ADDRESS_END)
		RECORD_EVENT(recorder, TRACERD_STRING_READ, start, size, 0, 0, entry->pc);
}
