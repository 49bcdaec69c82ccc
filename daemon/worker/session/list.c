#include "daemon/worker/session/list.h"

#include "common/cleanup.h"
#include "daemon/common/channel.h"
#include "daemon/common/probe.h"

#define MAX_COMMAND_SIZE 1024

static json_t *describe_process(const struct rights *rights, pid_t pid)
{
	AUTO_CLOSE int directory = proc_open(pid, NULL);
	struct task_status status;

	if (directory < 0 || !probe_process(rights, directory, pid, &status, NULL))
		return NULL;

	g_autofree char *name = g_strdup_printf("task/%d/cmdline", find_live_thread(directory));
	g_autoptr(GString) command = proc_read(directory, name, MAX_COMMAND_SIZE);

	for (size_t i = 0; command && i + 1 < command->len; i++)
		command->str[i] = command->str[i] ?: ' ';
	return PACK(listed_process, .pid = pid, .uid = status.uids[1], .name = status.name,
		    .command = command ? command->str : "", .threads = status.threads,
		    .tracer = status.tracer);
}

static bool send_processes(const struct rights *rights, struct outbox *outbox, GError **error)
{
	g_autoptr(GDir) proc = g_dir_open("/proc", 0, error);

	for (const char *name; proc && (name = g_dir_read_name(proc));) {
		pid_t pid = strtol(name, NULL, 10);
		json_t *process = pid > 0 ? describe_process(rights, pid) : NULL;

		if (process && !outbox_message(outbox, WIRE_PROCESS, process, error))
			return false;
	}
	return proc;
}

static bool send_traces(int channel, struct outbox *outbox, GError **error)
{
	for (struct packet trace = {0}; channel >= 0;) {
		trace.type = PACKET_LIST;
		if (!channel_call(channel, &trace, NULL, error))
			return false;
		if (!trace.pid)
			break;

		json_t *running = PACK(listed_trace, .pid = trace.pid, .uid = trace.uid,
				       .client = trace.client, .worker = trace.worker,
				       .mode = trace_mode_name(trace.mode),
				       .elapsed_ns = trace.elapsed_ns, .bytes = trace.bytes);

		if (!outbox_message(outbox, WIRE_RUNNING, running, error))
			return false;
	}
	return true;
}

bool list_send(const struct rights *rights, struct outbox *outbox, GError **error)
{
	return send_processes(rights, outbox, error) && send_traces(rights->channel, outbox, error);
}
