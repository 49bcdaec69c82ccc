#include "client/model/heap/story.h"

#include <inttypes.h>
#include <signal.h>

#define MAX_LINES_OF_STACK 24

static void line(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void line(GString *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	append_escaped_text(out, text);
	g_string_append_c(out, '\n');
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void append_frame(GString *out, size_t number, const json_t *frame)
{
	const char *function =
		*json_text_at(frame, "function") ? json_text_at(frame, "function") : "?";
	const char *file = json_text_at(frame, "file");

	if (*file)
		line(out, "    #%zu %s %s:%" PRIu64, number, function,
		     strrchr(file, '/') ? strrchr(file, '/') + 1 : file,
		     json_count_at(frame, "line"));
	else if (*json_text_at(frame, "module"))
		line(out, "    #%zu %s %s+%s", number, function, json_text_at(frame, "module"),
		     json_text_at(frame, "offset"));
	else
		line(out, "    #%zu %s", number, json_text_at(frame, "pc"));
}

void story_append_stack(GString *out, const json_t *stack)
{
	size_t count = json_array_size(stack), lines = 0;

	for (size_t i = 0, next; i < count; i = next) {
		const json_t *frame = json_array_get(stack, i);

		if (lines++ == MAX_LINES_OF_STACK) {
			line(out, "    and %zu more", count - i);
			return;
		}
		for (next = i + 1; json_equal(json_array_get(stack, next), frame);)
			next++;
		append_frame(out, i, frame);
		if (next > i + 1)
			line(out, "       (%zu times)", next - i);
		/* What lies beyond is the same in every program. */
		if (g_str_equal(json_text_at(frame, "function"), "main"))
			return;
	}
}

static void append_deed(GString *out, const json_t *life, const char *name)
{
	const json_t *deed = json_object_get(life, name);

	if (!deed)
		return;
	line(out, "  %s by thread %" PRIu64 " at %.6f s:", name, json_count_at(deed, "tid"),
	     (double)json_count_at(deed, "time_ns") / 1e9);
	story_append_stack(out, json_object_get(deed, "stack"));
}

static void append_block(GString *out, const json_t *finding)
{
	const json_t *block = json_object_get(finding, "block"), *life;
	uint64_t distance = json_count_at(finding, "distance"), size = json_count_at(block, "size");
	size_t index;

	if (!block)
		return;
	line(out, "  %s is %" PRIu64 " byte%s %s a %s block of %" PRIu64 " byte%s at %s, from %s",
	     json_text_at(finding, "address"), distance, plural(distance),
	     json_text_at(finding, "relation"), json_object_get(block, "freed") ? "freed" : "live",
	     size, plural(size), json_text_at(block, "address"), json_text_at(block, "family"));
	append_deed(out, block, "freed");
	append_deed(out, block, "allocated");
	json_array_foreach (json_object_get(block, "earlier"), index, life) {
		size = json_count_at(life, "size");
		line(out, "  earlier block %zu at that address had %" PRIu64 " byte%s, from %s",
		     index + 1, size, plural(size), json_text_at(life, "family"));
		append_deed(out, life, "freed");
		append_deed(out, life, "allocated");
	}
}

static char *describe_access(const json_t *finding)
{
	const char *access = json_text_at(finding, "access"),
		   *address = json_text_at(finding, "address");
	uint64_t size = json_count_at(finding, "size");
	GString *text = g_string_new(NULL);

	if (g_str_equal(access, "execute"))
		g_string_printf(text, "jump to %s", address);
	else if (*access)
		g_string_printf(text, "%s of %" PRIu64 " byte%s at %s", access, size, plural(size),
				address);
	else
		g_string_printf(text, "access at %s", address);
	if (json_object_get(finding, "lane"))
		g_string_append_printf(text, ", in lane %" PRIu64, json_count_at(finding, "lane"));
	if (json_object_get(finding, "index"))
		g_string_append_printf(text, " with index %" PRId64,
				       (int64_t)json_count_at(finding, "index"));
	return g_string_free(text, false);
}

static const char *look_up(const char *const table[][2], const char *key)
{
	for (; (*table)[0]; table++)
		if (g_str_equal((*table)[0], key))
			return (*table)[1];
	return NULL;
}

static void append_cause(GString *out, const json_t *crash)
{
	static const char *const causes[][2] = {
		{"null", "a null pointer, or a small offset from one"},
		{"stack-overflow", "a stack overflow: the address is past the end of the stack"},
		{"non-canonical", "a non-canonical address, which no valid pointer can have"},
		{"misaligned", "a misaligned address: the instruction needs an aligned one"},
		{"read-only", "a write to a read-only mapping"},
		{"not-executable", "a jump into a mapping that is not executable"},
		{"no-access", "the mapping there does not allow the access"},
		{"past-end-of-file", "a file mapping past the end of its file"},
		{"unmapped", "nothing is mapped there"},
		{NULL, NULL},
	};
	const char *cause = look_up(causes, json_text_at(crash, "cause"));
	const json_t *mapping = json_object_get(crash, "mapping");

	if (cause)
		line(out, "  cause: %s", cause);
	if (json_object_get(crash, "variable"))
		line(out, "  the address is in the global %s", json_text_at(crash, "variable"));
	if (mapping)
		line(out, "  mapping: %s-%s %s %s", json_text_at(mapping, "start"),
		     json_text_at(mapping, "end"), json_text_at(mapping, "protection"),
		     *json_text_at(mapping, "path") ? json_text_at(mapping, "path")
						    : "(anonymous)");
}

static void append_crash(GString *out, const json_t *crash)
{
	int number = (int)json_count_at(crash, "signal");
	g_autofree char *access = describe_access(crash);

	line(out, "crash: SIG%s (%s) in thread %" PRIu64 " (%s) of process %" PRIu64,
	     sigabbrev_np(number) ?: "?", sigdescr_np(number) ?: "unknown",
	     json_count_at(crash, "tid"), json_text_at(crash, "thread_name"),
	     json_count_at(crash, "pid"));
	if (json_object_get(crash, "sender"))
		line(out, "  sent by process %" PRIu64 "%s", json_count_at(crash, "sender"),
		     json_count_at(crash, "sender") == json_count_at(crash, "pid") ? " itself"
										   : "");
	if (json_object_get(crash, "address"))
		line(out, "  %s", access);
	if (json_object_get(crash, "instruction"))
		line(out, "  instruction at %s: %s", json_text_at(crash, "pc"),
		     json_text_at(crash, "instruction"));
	story_append_stack(out, json_object_get(crash, "stack"));
	append_cause(out, crash);
	append_block(out, crash);
	if (json_object_get(crash, "hint"))
		line(out, "  %s", json_text_at(crash, "hint"));
}

static char *describe_free(const json_t *finding)
{
	const char *address = json_text_at(finding, "address");

	if (g_str_equal(json_text_at(finding, "kind"), "mismatched-free"))
		return g_strdup_printf("%s is from %s, but is freed as if from %s", address,
				       json_text_at(json_object_get(finding, "block"), "family"),
				       json_text_at(finding, "family"));
	return g_strconcat(address, json_object_get(finding, "block") ? "" : " is not allocated",
			   NULL);
}

void story_append(GString *out, const json_t *finding)
{
	static const char *const titles[][2] = {
		{"double-free", "double free"},		{"invalid-free", "invalid free"},
		{"mismatched-free", "mismatched free"}, {"use-after-free", "use after free"},
		{"out-of-bounds", "out of bounds"},	{NULL, NULL},
	};
	const char *kind = json_text_at(finding, "kind");

	if (g_str_equal(kind, "crash")) {
		append_crash(out, finding);
		return;
	}

	g_autofree char *what = json_object_get(finding, "access") ? describe_access(finding)
								   : describe_free(finding);

	line(out, "%s: %s, in thread %" PRIu64, look_up(titles, kind) ?: kind, what,
	     json_count_at(finding, "tid"));
	if (json_count_at(finding, "count") > 1)
		line(out, "  the first of %" PRIu64 " from here", json_count_at(finding, "count"));
	story_append_stack(out, json_object_get(finding, "stack"));
	append_block(out, finding);
}
