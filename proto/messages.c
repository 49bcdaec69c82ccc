#include "proto/messages.h"

json_t *failure_pack(const GError *error, bool lingers)
{
	enum error_code code = error->domain == TRACERD_ERROR ? error->code : ERROR_FAILED;

	return PACK(failure, error_code_name(code), error->message, lingers);
}

json_t *request_to_json(const struct request *request)
{
	return message_pack(request_schema(), request);
}

bool request_from_json(const json_t *json, struct request *request, GError **error)
{
	AUTO_MESSAGE struct request *parsed = UNPACK(request, (json_t *)json, error);

	if (!parsed)
		return false;
	if (parsed->pid <= 0)
		return fail(error, ERROR_USAGE, "the request's pid is not a process id");
	if (parsed->others->len >= (parsed->launched ? 1 : MAX_NAMED_PROCESSES))
		return fail(error, ERROR_USAGE, "the request names too many processes");
	*request = *parsed;
	request->others = g_array_ref(parsed->others);
	request->header = json_incref(parsed->header) ?: json_object();
	return true;
}

/* Defines NAME_schema() for a type, with these members in the order in which they are sent. */
#define SCHEMA(form, name, type, title, ...)                                              \
	const struct schema *name##_schema(void)                                          \
	{                                                                                 \
		typedef type self;                                                        \
		static const struct schema_member members[] = {__VA_ARGS__{0}};           \
		static const struct schema schema = {title, sizeof(self), members, form}; \
		return &schema;                                                           \
	}

/* clang-format off */
#define FIELD(name) ((self *)0)->name
#define KIND_OF(name) _Generic(FIELD(name), bool: MEMBER_FLAG, const char *: MEMBER_TEXT, \
	struct message_bytes: MEMBER_BYTES, json_t *: MEMBER_OBJECT, default: MEMBER_NUMBER)
#define MEMBER(name, ...) {#name, offsetof(self, name), sizeof(__typeof__(FIELD(name))), __VA_ARGS__},
#define ALWAYS(name) MEMBER(name, .kind = KIND_OF(name))
#define IF_SET(name) MEMBER(name, .kind = KIND_OF(name), .is_optional = true)
#define BARE(how) {"value", 0, sizeof(self), .kind = MEMBER_##how},

/* Types that are declared elsewhere. */
static SCHEMA(FORM_BARE, word, const char *, "word", BARE(TEXT))
static SCHEMA(FORM_BARE, process_id, pid_t, "process id", BARE(NUMBER))
static SCHEMA(FORM_BARE, address, uint64_t, "address", BARE(NUMBER))
static SCHEMA(FORM_OBJECT, tracerd_mapping, struct tracerd_mapping, "mapping",
	ALWAYS(id) ALWAYS(start) ALWAYS(end) ALWAYS(offset) ALWAYS(device) ALWAYS(inode)
	MEMBER(path, .kind = MEMBER_PATH))
SCHEMA(FORM_OBJECT, request, struct request, "request",
	ALWAYS(pid) MEMBER(mode, .kind = MEMBER_MODE) ALWAYS(header) IF_SET(launched) IF_SET(follow)
	IF_SET(wait_for_reader) IF_SET(seccomp_vouched) IF_SET(allocations) IF_SET(function)
	IF_SET(watch) IF_SET(census) IF_SET(duration_ns) IF_SET(max_size) IF_SET(trace_after) IF_SET(trace_for)
	IF_SET(retrace_every) IF_SET(max_records) IF_SET(frequency) IF_SET(source) IF_SET(cache_size)
	IF_SET(values) IF_SET(physical) IF_SET(overhead) IF_SET(burst_ns)
	MEMBER(others, .kind = MEMBER_LIST, .item = process_id_schema))

#define BODY(name, title, ...) SCHEMA(FORM_OBJECT, name, struct name, title, __VA_ARGS__)
#define TUPLE(name, title, ...) SCHEMA(FORM_ARRAY, name, struct name, title, __VA_ARGS__)
#define M(type, name) ALWAYS(name)
#define OPTIONAL(type, name) IF_SET(name)
#define AS(how, type, name) MEMBER(name, .kind = MEMBER_##how)
#define LIST(of, name) MEMBER(name, .kind = MEMBER_LIST, .item = of##_schema)
#include "proto/message_list.h"

SCHEMA(FORM_OBJECT, frames_question, struct thread_question, "frames", THREAD_MEMBERS)
SCHEMA(FORM_OBJECT, crash_question, struct thread_question, "crash", THREAD_MEMBERS)
