#include "proto/events.h"

/* clang-format off */
#define FIELDS(...) .fields = {__VA_ARGS__}
#define DATA(name, format) .data_name = (name), .data = (format)
#define NUMBER(name) {name, FIELD_DECIMAL, NULL}
#define HEX(name) {name, FIELD_HEX, NULL}
#define WORD(name, words) {name, FIELD_DECIMAL, words}
#define PC {"pc", FIELD_PC, NULL}
#define ADDRESS {"address", FIELD_ADDRESS, NULL}
#define SIZE {"size", FIELD_SIZE, NULL}
/* clang-format on */

static const struct event_kind kinds[] = {
	[TRACERD_THREAD_START] = {"thread_start", REACH_THREAD,
				  FIELDS(NUMBER("creator"), HEX("stack_pointer"), PC),
				  DATA("name", DATA_TEXT)},
	[TRACERD_THREAD_END] = {"thread_end", REACH_TRACE,
				FIELDS(WORD("reason", "exited detached exec"), NUMBER("status"))},
	[TRACERD_FORK] = {"fork", REACH_TRACE, FIELDS(NUMBER("child"), HEX("flags"))},
	[TRACERD_EXEC] = {"exec", REACH_TRACE, FIELDS(NUMBER("former_tid")),
			  DATA("path", DATA_TEXT)},
	[TRACERD_MAP] = {"map", REACH_SPACE, FIELDS({"id", FIELD_MAPPING, NULL})},
	[TRACERD_UNMAP] = {"unmap", REACH_SPACE, FIELDS(ADDRESS, SIZE)},
	[TRACERD_SYSCALL] = {"syscall", FIELDS({"number", FIELD_SYSCALL, NULL})},
	[TRACERD_SYSCALL_RETURN] = {"syscall_return", FIELDS(NUMBER("number"), NUMBER("result"))},
	[TRACERD_SIGNAL] = {"signal", FIELDS({"number", FIELD_SIGNAL, NULL}, NUMBER("code"), PC,
					     ADDRESS, HEX("handler"))},
	[TRACERD_SIGNAL_RETURN] = {"signal_return", FIELDS(PC)},
	[TRACERD_WINDOW_START] = {"window_start", REACH_TRACE, FIELDS(NUMBER("id"))},
	[TRACERD_WINDOW_END] = {"window_end", REACH_TRACE, FIELDS(NUMBER("id"))},
	[TRACERD_LOSS] = {"loss", FIELDS(WORD("reason", "samples throttled untraced_code accesses"),
					 NUMBER("count"), PC)},
	[TRACERD_RSEQ_ENTER] = {"rseq_enter", .announces = true,
				FIELDS(PC, HEX("end"), HEX("abort"))},
	[TRACERD_RSEQ_ABORT] = {"rseq_abort", FIELDS(PC, HEX("abort"))},
	[TRACERD_SAMPLE] = {"sample", .announces = true,
			    FIELDS(NUMBER("snapshot"), NUMBER("latency"), HEX("source"))},
	[TRACERD_WATCH_HIT] = {"watch_hit", .announces = true,
			       FIELDS(NUMBER("snapshot"), NUMBER("watch"), HEX("value"),
				      NUMBER("value_size"), NUMBER("flags"))},
	[TRACERD_ALLOCATE] = {"allocate", FIELDS(ADDRESS, SIZE, NUMBER("stack"), NUMBER("family"),
						 HEX("flags"))},
	[TRACERD_FREE] = {"free", FIELDS(ADDRESS, NUMBER("stack"), NUMBER("family"), SIZE,
					 NUMBER("resizes"))},
	[TRACERD_ALLOCATOR_ENTER] = {.name = "allocator_enter"},
	[TRACERD_ALLOCATOR_LEAVE] = {.name = "allocator_leave"},
	[TRACERD_CRASH] = {"crash", DATA("report", DATA_JSON)},
	[TRACERD_AFFINITY] = {"affinity", REACH_SPACE, FIELDS(NUMBER("of_tid")),
			      DATA("cpus", DATA_BITMAP)},
	[TRACERD_MEMORY_POLICY] = {"memory_policy", REACH_RANGE,
				   FIELDS(NUMBER("mode"), ADDRESS, SIZE),
				   DATA("nodes", DATA_BITMAP)},
	[TRACERD_PLACEMENT] = {"placement", REACH_SPACE,
			       FIELDS(ADDRESS, SIZE, NUMBER("node"), NUMBER("page_size"))},
	[TRACERD_USABLE_SIZE] = {"usable_size", FIELDS(ADDRESS, SIZE)},
	[TRACERD_RELEASE] = {"release", REACH_SPACE, FIELDS(ADDRESS)},
	[TRACERD_STRING_READ] = {"string_read", .announces = true,
				 FIELDS(ADDRESS, SIZE, HEX("second"), NUMBER("second_size"), PC,
					HEX("stack_pointer"))},
	[TRACERD_KERNEL_ACCESS] = {"kernel_access",
				   FIELDS(ADDRESS, SIZE, WORD("access", "none read write"),
					  NUMBER("number"), NUMBER("argument"), NUMBER("room"), PC,
					  NUMBER("padded"))},
	[TRACERD_OFFLOAD_CALL] = {"offload_call",
				  FIELDS(WORD("action", "map unmap launch copy look_up wait"),
					 NUMBER("stack"), SIZE, HEX("subject"), HEX("source"),
					 NUMBER("nested")),
				  DATA("details", DATA_JSON)},
	[TRACERD_OFFLOAD_RETURN] = {"offload_return", FIELDS(HEX("result"))},
	[TRACERD_HEAP_SCAN] = {"heap_scan", FIELDS(NUMBER("id"), NUMBER("done"))},
	[TRACERD_BURST_START] = {"burst_start", FIELDS(NUMBER("id"), NUMBER("user_ns"))},
	[TRACERD_BURST_END] = {"burst_end", FIELDS(NUMBER("id"), NUMBER("user_ns"), NUMBER("paced"),
						   NUMBER("paced_ns"))},
	[TRACERD_CENSUS] = {"census", REACH_SPACE, FIELDS(NUMBER("id"))},
	[TRACERD_PHYSICAL] = {"physical", REACH_SPACE, .announces = true,
			      FIELDS(ADDRESS, SIZE, HEX("physical"))},
};

const struct event_kind *event_kind(unsigned kind)
{
	return &kinds[kind < sizeof(kinds) / sizeof(*kinds) ? kind : 0];
}

int event_field_index(const struct event_kind *kind, enum field_format format)
{
	for (int i = 0; i < TRACERD_EVENT_FIELDS; i++)
		if (kind->fields[i].format == format)
			return i;
	return -1;
}
