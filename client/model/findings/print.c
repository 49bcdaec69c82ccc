#include "client/model/findings/findings.h"
#include "common/kernel.h"

#include <inttypes.h>
#include <signal.h>

#define MAX_LINES_OF_STACK 24

static void print_frame(FILE *out, size_t number, const json_t *frame)
{
	const char *function =
		*json_text_at(frame, "function") ? json_text_at(frame, "function") : "?";
	const char *file = json_text_at(frame, "file");

	if (*file)
		print_line(out, "    #%zu %s %s:%" PRIu64, number, function, base_name(file),
			   json_count_at(frame, "line"));
	else if (*json_text_at(frame, "module"))
		print_line(out, "    #%zu %s %s+%s", number, function,
			   json_text_at(frame, "module"), json_text_at(frame, "offset"));
	else
		print_line(out, "    #%zu %s", number, json_text_at(frame, "pc"));
}

void frames_print(FILE *out, const json_t *frames)
{
	size_t count = json_array_size(frames), lines = 0;

	for (size_t i = 0, next; i < count; i = next) {
		const json_t *frame = json_array_get(frames, i);

		if (lines++ == MAX_LINES_OF_STACK) {
			print_line(out, "    and %zu more", count - i);
			return;
		}
		for (next = i + 1; json_equal(json_array_get(frames, next), frame);)
			next++;
		print_frame(out, i, frame);
		if (next > i + 1)
			print_line(out, "       (%zu times)", next - i);
		/* What lies beyond is the same in every program. */
		if (g_str_equal(json_text_at(frame, "function"), "main"))
			return;
	}
}

static void print_call(FILE *out, const json_t *life, const char *name)
{
	const json_t *call = json_at(life, name);

	if (!call)
		return;
	print_line(out, "  %s by thread %" PRIu64 " at %.6f s:", name, json_count_at(call, "tid"),
		   (double)json_count_at(call, "time_ns") / 1e9);
	frames_print(out, json_at(call, "stack"));
}

static void print_block(FILE *out, const json_t *finding)
{
	const json_t *block = json_at(finding, "block");
	uint64_t distance = json_count_at(finding, "distance"), size = json_count_at(block, "size");

	if (!block)
		return;
	print_line(out,
		   "  %s is %" PRIu64 " byte%s %s a %s block of %" PRIu64 " byte%s at %s, from %s",
		   json_text_at(finding, "address"), distance, plural(distance),
		   json_text_at(finding, "relation"), json_at(block, "freed") ? "freed" : "live",
		   size, plural(size), json_text_at(block, "address"),
		   json_text_at(block, "family"));
	print_call(out, block, "freed");
	print_call(out, block, "allocated");
	FOR_EACH_JSON (life, json_at(block, "earlier")) {
		size = json_count_at(life, "size");
		print_line(out,
			   "  earlier block %zu at that address had %" PRIu64 " byte%s, from %s",
			   life_index + 1, size, plural(size), json_text_at(life, "family"));
		print_call(out, life, "freed");
		print_call(out, life, "allocated");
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
	if (json_at(finding, "lane"))
		g_string_append_printf(text, ", in lane %" PRIu64, json_count_at(finding, "lane"));
	if (json_at(finding, "index"))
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

static void print_cause(FILE *out, const json_t *crash)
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
	const json_t *mapping = json_at(crash, "mapping");

	if (cause)
		print_line(out, "  cause: %s", cause);
	if (json_at(crash, "variable"))
		print_line(out, "  the address is in the global %s",
			   json_text_at(crash, "variable"));
	if (mapping)
		print_line(out, "  mapping: %s-%s %s %s", json_text_at(mapping, "start"),
			   json_text_at(mapping, "end"), json_text_at(mapping, "protection"),
			   *json_text_at(mapping, "path") ? json_text_at(mapping, "path")
							  : "(anonymous)");
}

static void print_crash(FILE *out, const json_t *crash)
{
	int number = (int)json_count_at(crash, "signal");
	g_autofree char *access = describe_access(crash);

	print_line(out, "crash: SIG%s (%s) in thread %" PRIu64 " (%s) of process %" PRIu64,
		   sigabbrev_np(number) ?: "?", sigdescr_np(number) ?: "unknown",
		   json_count_at(crash, "tid"), json_text_at(crash, "thread_name"),
		   json_count_at(crash, "pid"));
	if (json_at(crash, "sender"))
		print_line(out, "  sent by process %" PRIu64 "%s", json_count_at(crash, "sender"),
			   json_count_at(crash, "sender") == json_count_at(crash, "pid") ? " itself"
											 : "");
	if (json_at(crash, "address"))
		print_line(out, "  %s", access);
	if (json_at(crash, "instruction"))
		print_line(out, "  instruction at %s: %s", json_text_at(crash, "pc"),
			   json_text_at(crash, "instruction"));
	frames_print(out, json_at(crash, "stack"));
	print_cause(out, crash);
	print_block(out, crash);
	if (json_at(crash, "hint"))
		print_line(out, "  %s", json_text_at(crash, "hint"));
}

static char *describe_free(const json_t *finding)
{
	const char *address = json_text_at(finding, "address");

	if (g_str_equal(json_text_at(finding, "kind"), "mismatched-free"))
		return g_strdup_printf("%s is from %s, but is freed as if from %s", address,
				       json_text_at(finding, "block.family"),
				       json_text_at(finding, "family"));
	return g_strconcat(address, json_at(finding, "block") ? "" : " is not allocated", NULL);
}

void finding_print(FILE *out, const json_t *finding)
{
	static const char *const titles[][2] = {
		{"double-free", "double free"},		{"invalid-free", "invalid free"},
		{"mismatched-free", "mismatched free"}, {"use-after-free", "use after free"},
		{"out-of-bounds", "out of bounds"},	{NULL, NULL},
	};
	const char *kind = json_text_at(finding, "kind");

	if (g_str_equal(kind, "crash")) {
		print_crash(out, finding);
		return;
	}

	g_autofree char *what =
		json_at(finding, "access") ? describe_access(finding) : describe_free(finding);

	print_line(out, "%s: %s, in thread %" PRIu64, look_up(titles, kind) ?: kind, what,
		   json_count_at(finding, "tid"));
	if (json_count_at(finding, "count") > 1)
		print_line(out, "  the first of %" PRIu64 " from here",
			   json_count_at(finding, "count"));
	frames_print(out, json_at(finding, "stack"));
	print_block(out, finding);
}
