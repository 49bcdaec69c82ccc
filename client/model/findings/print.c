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

static bool is_nameless_in(const json_t *frame, const json_t *other)
{
	return !json_at(frame, "function") &&
	       json_equal(json_at(frame, "module"), json_at(other, "module"));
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

		size_t first_skipped = next;

		while (is_nameless_in(frame, frame) &&
		       is_nameless_in(json_array_get(frames, next), frame))
			next++;
		if (next > first_skipped + 1)
			print_line(out, "       (and %zu more in %s)", next - first_skipped,
				   json_text_at(frame, "module"));
		else
			next = first_skipped;
		/* What lies beyond is the same in every program. */
		if (g_str_equal(json_text_at(frame, "function"), "main"))
			return;
	}
}

static void print_call_as(FILE *out, const json_t *call, const char *name)
{
	if (!call)
		return;
	print_line(out, "  %s by thread %" PRIu64 " at %.6f s:", name, json_count_at(call, "tid"),
		   (double)json_count_at(call, "time_ns") / 1e9);
	frames_print(out, json_at(call, "stack"));
}

static void print_call(FILE *out, const json_t *life, const char *name)
{
	print_call_as(out, json_at(life, name), name);
}

static void print_device(FILE *out, const json_t *device)
{
	const char *name = json_text_at(device, json_at(device, "expression") ? "expression"
									      : "host_variable");

	if (json_at(device, "host_address"))
		print_line(out, "  it is the device's copy of %s%sthe host's memory at %s", name,
			   *name ? ", " : "", json_text_at(device, "host_address"));
	print_call(out, device, "unmapped");
}

static void print_block(FILE *out, const json_t *finding)
{
	const json_t *block = json_at(finding, "block");
	uint64_t distance = json_count_at(finding, "distance"), size = json_count_at(block, "size");

	if (!block)
		return;
	print_line(out,
		   "  %s is %" PRIu64 " byte%s %s a %s %sblock of %" PRIu64
		   " byte%s at %s, from %s",
		   json_text_at(finding, "address"), distance, plural(distance),
		   json_text_at(finding, "relation"),
		   json_at(block, "freed")	       ? "freed"
		   : json_at(block, "device.unmapped") ? "released"
						       : "live",
		   json_at(block, "device") ? "device " : "", size, plural(size),
		   json_text_at(block, "address"), json_text_at(block, "family"));
	print_device(out, json_at(block, "device"));
	print_call(out, block, "freed");
	print_call(out, block, "allocated");
	print_call_as(out, json_at(block, "device.host_allocated"),
		      "the host's memory was allocated");
	FOR_EACH_JSON (life, json_at(block, "earlier")) {
		size = json_count_at(life, "size");
		print_line(out,
			   "  earlier block %zu at that address had %" PRIu64 " byte%s, from %s",
			   life_index + 1, size, plural(size), json_text_at(life, "family"));
		print_call(out, life, "freed");
		print_call(out, life, "allocated");
	}
}

void finding_print_block(FILE *out, const json_t *finding)
{
	print_block(out, finding);
	FOR_EACH_JSON (launch, json_at(finding, "launches")) {
		g_autofree char *words =
			launch_index ? g_strdup_printf("before that, %s was launched",
						       json_text_at(launch, "kernel"))
				     : g_strdup_printf("the last kernel, %s, was launched",
						       json_text_at(launch, "kernel"));

		print_call_as(out, launch, words);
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
	if (json_at(finding, "syscall"))
		g_string_append_printf(text, ", by the kernel in %s",
				       json_text_at(finding, "syscall"));
	if (json_at(finding, "lane"))
		g_string_append_printf(text, ", in lane %" PRIu64, json_count_at(finding, "lane"));
	if (json_at(finding, "index"))
		g_string_append_printf(text, " with index %" PRId64,
				       (int64_t)json_count_at(finding, "index"));
	return g_string_free(text, false);
}

void past_access_print(FILE *out, const char *before, const json_t *access)
{
	g_autofree char *what = describe_access(access),
			*words = g_strconcat(before, what, ",", NULL);

	print_call_as(out, access, words);
}

void provenance_print(FILE *out, const json_t *crash)
{
	FOR_EACH_JSON (step, json_at(crash, "provenance")) {
		const char *name = json_text_at(step, "object");

		if (json_is_true(json_at(step, "passed_on"))) {
			const json_t *frame = json_array_get(json_at(step, "written.stack"), 0);

			if (json_at(frame, "file"))
				print_line(out,
					   "  it was passed on through the stack by %s %s:%" PRIu64,
					   json_text_at(frame, "function"),
					   base_name(json_text_at(frame, "file")),
					   json_count_at(frame, "line"));
			continue;
		}
		print_line(out, "  %s was read from %s%s%s",
			   json_count_at(step, "depth") ? "before that, it" : "the pointer",
			   json_text_at(step, "address"), *name ? ", " : "", name);
		if (json_at(step, "written"))
			past_access_print(out, "last written there: a ", json_at(step, "written"));
		else
			print_line(out, "  the trace has no write to that");
	}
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
		{"device-memory", "an access by the host to a device's memory"},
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
	if (json_at(crash, "handled"))
		print_line(out, "  the program's handler took it, and did not recover");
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
	finding_print_block(out, crash);
	provenance_print(out, crash);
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

static char *describe_use(const json_t *finding)
{
	static const char *const uses[][2] = {
		{"branch", "a branch depends on"},
		{"address", "an address depends on"},
		{"string", "a string routine examines"},
		{NULL, NULL},
	};
	const char *use = look_up(uses, json_text_at(finding, "use"));

	return use ? g_strconcat(use, " bytes that were never written", NULL)
		   : g_strdup_printf("argument %" PRIu64 " of %s %s bytes that were never written",
				     json_count_at(finding, "argument"),
				     json_text_at(finding, "syscall"),
				     json_at(finding, "address") ? "points to" : "has");
}

static char *describe_fault(const json_t *finding)
{
	return g_strdup_printf("the runtime reports error %" PRIu64 " of an earlier kernel",
			       json_count_at(finding, "error"));
}

static char *describe_leak(const json_t *leak)
{
	uint64_t bytes = json_count_at(leak, "bytes"), blocks = json_count_at(leak, "blocks");

	return g_strdup_printf("%" PRIu64 " byte%s in %" PRIu64 " block%s, the first at %s", bytes,
			       plural(bytes), blocks, plural(blocks),
			       json_text_at(leak, "address"));
}

static void print_origin(FILE *out, const json_t *origin)
{
	if (json_at(origin, "allocated")) {
		print_call_as(out, json_at(origin, "allocated"),
			      "they come from a heap block like the one allocated");
	} else if (origin) {
		print_line(out, "  they come from a local variable of:");
		frames_print(out, json_at(origin, "stack"));
	}
}

void finding_print(FILE *out, const json_t *finding)
{
	static const struct kind {
		const char *name, *title;
		char *(*describe)(const json_t *finding);
	} kinds[] = {
		{"double-free", "double free", describe_free},
		{"invalid-free", "invalid free", describe_free},
		{"mismatched-free", "mismatched free", describe_free},
		{"use-after-free", "use after free", describe_access},
		{"out-of-bounds", "out of bounds", describe_access},
		{"host-access", "host access to device memory", describe_access},
		{"device-fault", "device fault", describe_fault},
		{"uninitialised", "uninitialised", describe_use},
		{"definite-leak", "definite leak", describe_leak},
		{"indirect-leak", "indirect leak", describe_leak},
	};
	struct kind kind = {.title = json_text_at(finding, "kind"), describe_access};

	if (g_str_equal(kind.title, "crash")) {
		print_crash(out, finding);
		return;
	}
	FOR_EACH_ITEM (const struct kind, each, kinds, G_N_ELEMENTS(kinds))
		if (g_str_equal(each->name, json_text_at(finding, "kind")))
			kind = *each;

	g_autofree char *what = kind.describe(finding);

	print_line(out, "%s: %s, in thread %" PRIu64, kind.title, what,
		   json_count_at(finding, "tid"));
	if (json_count_at(finding, "count") > 1)
		print_line(out, "  the first of %" PRIu64 " from here",
			   json_count_at(finding, "count"));
	if (json_count_at(finding, "indirect_bytes"))
		print_line(out, "  through them, %" PRIu64 " more bytes are lost",
			   json_count_at(finding, "indirect_bytes"));
	frames_print(out, json_at(finding, "stack"));
	print_origin(out, json_at(finding, "origin"));
	finding_print_block(out, finding);
}
