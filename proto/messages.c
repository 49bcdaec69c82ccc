#include "proto/messages.h"

/* Defines NAME_schema() for a type, with these members in the order in which they are sent. */
#define SCHEMA_IN(form, name, type, title, ...)                                           \
	const struct schema *name##_schema(void)                                          \
	{                                                                                 \
		typedef type self;                                                        \
		static const struct schema_member members[] = {__VA_ARGS__, {0}};         \
		static const struct schema schema = {title, sizeof(self), members, form}; \
		return &schema;                                                           \
	}
#define SCHEMA(name, title, ...) SCHEMA_IN(FORM_OBJECT, name, struct name, title, __VA_ARGS__)

/* clang-format off */
#define FIELD(name) ((self *)0)->name
#define KIND_OF(name) _Generic(FIELD(name), bool: MEMBER_FLAG, const char *: MEMBER_TEXT, \
	struct message_bytes: MEMBER_BYTES, json_t *: MEMBER_OBJECT, default: MEMBER_NUMBER)
#define MEMBER(name, ...) {#name, offsetof(self, name), sizeof(__typeof__(FIELD(name))), __VA_ARGS__}
#define M(name) MEMBER(name, .kind = KIND_OF(name))
#define OPTIONAL(name) MEMBER(name, .kind = KIND_OF(name), .is_optional = true)
#define AS(how, name) MEMBER(name, .kind = MEMBER_##how)
#define LIST(name, of) MEMBER(name, .kind = MEMBER_LIST, .item = of##_schema)
#define BARE(how) {"value", 0, sizeof(self), .kind = MEMBER_##how}

SCHEMA(request, "request", M(pid), AS(MODE, mode), M(header), OPTIONAL(launched), OPTIONAL(follow),
       OPTIONAL(wait_for_reader), OPTIONAL(seccomp_vouched), OPTIONAL(allocations),
       OPTIONAL(function), OPTIONAL(watch), OPTIONAL(duration_ns), OPTIONAL(max_size),
       OPTIONAL(trace_after), OPTIONAL(trace_for), OPTIONAL(retrace_every), OPTIONAL(max_records),
       OPTIONAL(frequency), OPTIONAL(cache_size))

static SCHEMA_IN(FORM_BARE, word, const char *, "word", BARE(TEXT))
SCHEMA(client_hello, "greeting", M(version))
SCHEMA(worker_hello, "greeting", M(version), M(pid), M(private), LIST(modes, word), M(yama_broker),
       M(perf_broker))
SCHEMA(warning, "warning", M(message))
SCHEMA(heartbeat_request, "heartbeat", M(interval_ms))
SCHEMA(progress, "progress", M(instructions), M(lost), M(threads), M(bytes), M(elapsed_ns),
       AS(OTHERS, footer), M(end), M(engine), M(source), OPTIONAL(missed_ticks), OPTIONAL(lingers))
SCHEMA(failure, "error", M(code), M(message), OPTIONAL(lingers))
SCHEMA(listed_process, "process", M(pid), M(uid), M(name), M(command), M(threads), M(tracer))
SCHEMA(listed_trace, "trace", M(pid), M(uid), M(client), M(worker), M(mode), M(elapsed_ns), M(bytes))
SCHEMA(envelope, "question", M(topic), M(body))

static SCHEMA_IN(FORM_OBJECT, mapping, struct tracerd_mapping, "mapping", M(id), M(start), M(end),
		 M(offset), M(device), M(inode), AS(PATH, path))
static SCHEMA_IN(FORM_BARE, address, uint64_t, "address", BARE(NUMBER))
static SCHEMA_IN(FORM_ARRAY, hook, struct allocator_hook, "hook", M(pc), M(family), M(flags),
		 M(size), M(count), M(released), M(out), M(measures))
SCHEMA(code_question, "code", M(pid), M(tid), LIST(mappings, mapping))
SCHEMA(code_answer, "answer", OPTIONAL(uses_ptrace), LIST(functions, address),
       LIST(allocators, hook))

SCHEMA(bytes_question, "bytes", M(pid), AS(PATH, path), M(address), M(size))
SCHEMA(bytes_answer, "answer", M(bytes))

static SCHEMA_IN(FORM_OBJECT, known_range, struct watch_range, "range", M(index), M(start))
static SCHEMA(watch_range, "range", M(index), M(start), M(length), M(reads), M(library))
SCHEMA(watches_question, "watches", M(pid), M(tid), M(running), LIST(ranges, known_range))
SCHEMA(watches_answer, "answer", M(count), LIST(ranges, watch_range))

SCHEMA(stack_snapshot, "stack", M(snapshot), M(pid), M(registers), M(stack))
SCHEMA(stack_piece, "stack-piece", M(address), M(bytes))

static SCHEMA_IN(FORM_ARRAY, call, struct open_call, "call", M(return_pc), M(slot), M(entry))
SCHEMA_IN(FORM_OBJECT, frames_question, struct thread_question, "frames", M(pid), M(tid),
	  M(registers))
SCHEMA(frames_answer, "answer", LIST(frames, call))

SCHEMA_IN(FORM_OBJECT, crash_question, struct thread_question, "crash", AS(OTHERS, facts), M(pid),
	  M(tid), M(registers))
SCHEMA(crash_answer, "answer", AS(OTHERS, report))
SCHEMA_IN(FORM_OBJECT, crash_told, char, "crash-told", {0})
	/* clang-format on */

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
	*request = *parsed;
	request->header = json_incref(parsed->header) ?: json_object();
	return true;
}
