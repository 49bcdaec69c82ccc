#include "daemon/worker/ptrace/control/tree.h"

#include "daemon/worker/ptrace/calls/seccomp.h"
#include "daemon/worker/ptrace/control/attach.h"
#include "daemon/worker/ptrace/control/tasks.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <unistd.h>

struct tree {
	struct tracer *tracer;
	GHashTable *members; /* by pid: struct process, or NULL for one that is left out */
};

/* A member counts as one of its threads, so that it outlasts them. */
static struct process *add_member(struct tree *tree, pid_t pid, int directory)
{
	struct process *process = directory < 0 ? NULL : process_new(pid, directory);

	if (process)
		process->threads++;
	g_hash_table_insert(tree->members, GINT_TO_POINTER(pid), process);
	return process;
}

static void member_free(void *pointer)
{
	struct process *process = pointer;

	if (!process)
		return;
	process->threads--;
	process_free_if_empty(process);
}

static bool attach_named(struct tree *tree, unsigned position, GError **error)
{
	const struct job *job = tree->tracer->job;
	pid_t pid = request_pid(job->request, position);
	struct task_status status;

	if (g_hash_table_contains(tree->members, GINT_TO_POINTER(pid)) ||
	    thread_find(tree->tracer, pid))
		return true;

	struct process *process = add_member(
		tree, pid, fcntl(gate_process_directory(job->gate, position), F_DUPFD_CLOEXEC, 0));

	if (!process)
		return fail_errno(error, "open /proc/%d", pid);
	process->launching = job->request->launched;
	if (job->request->seccomp_vouched &&
	    task_status_read(process->directory, find_live_thread(process->directory), &status,
			     NULL))
		seccomp_vouch(process, status.seccomp_filters);
	return attach_process(tree->tracer, process, false, error);
}

static bool attach_child(struct tree *tree, pid_t pid, pid_t parent, GError **error)
{
	const struct process *elder = g_hash_table_lookup(tree->members, GINT_TO_POINTER(parent));
	struct tracer *tracer = tree->tracer;
	g_autoptr(GError) refusal = NULL;
	struct task_status status;
	struct process *process =
		add_member(tree, pid, gate_pin(tracer->job->gate, pid, &status, &refusal));

	/* Before it was pinned, the pid could have passed to another. */
	if (process && status.parent != parent)
		return true;
	if (process && elder)
		seccomp_inherit(process, elder);
	if ((process && attach_process(tracer, process, true, &refusal)) ||
	    refusal->code == ERROR_GONE)
		return true;
	/* A process is traced with all its threads or not at all. */
	if (process && process->threads > 1 && !process->unwanted) {
		g_propagate_error(error, g_steal_pointer(&refusal));
		return false;
	}
	link_warn(tracer->job->link, "a child is left out: %s", refusal->message);
	return true;
}

/* Not every kernel has the files that list a thread's children. Returns pid -> parent. */
static GHashTable *list_parents(const struct tree *tree)
{
	g_autoptr(GDir) all = g_dir_open("/proc", 0, NULL);
	GHashTable *parents = g_hash_table_new(NULL, NULL);
	struct task_status status;

	for (const char *name; all && (name = g_dir_read_name(all));) {
		pid_t pid = (pid_t)strtol(name, NULL, 10);

		if (pid > 0 && !g_hash_table_contains(tree->members, GINT_TO_POINTER(pid)) &&
		    !gate_is_own(tree->tracer->job->gate, pid) &&
		    task_status_of(pid, &status, NULL) && status.tracer != getpid())
			g_hash_table_insert(parents, GINT_TO_POINTER(pid),
					    GINT_TO_POINTER(status.parent));
	}
	return parents;
}

static int compare_pids(const void *left, const void *right)
{
	return GPOINTER_TO_INT(left) - GPOINTER_TO_INT(right);
}

/* A member that is held reports its further children itself, so a round with no news is the last.
 */
static bool attach_children(struct tree *tree, GError **error)
{
	for (bool has_news = true; has_news;) {
		g_autoptr(GHashTable) parents = list_parents(tree);
		g_autoptr(GList) pids = g_list_sort(g_hash_table_get_keys(parents), compare_pids);

		has_news = false;
		for (const GList *link = pids; link && !tree->tracer->ending; link = link->next) {
			void *parent = g_hash_table_lookup(parents, link->data);

			if (!g_hash_table_contains(tree->members, parent))
				continue;
			if (!attach_child(tree, GPOINTER_TO_INT(link->data),
					  GPOINTER_TO_INT(parent), error))
				return false;
			has_news |= g_hash_table_lookup(tree->members, link->data) != NULL;
		}
	}
	return true;
}

bool tree_attach(struct tracer *tracer, GError **error)
{
	const struct request *request = tracer->job->request;
	g_autoptr(GHashTable) members = g_hash_table_new_full(NULL, NULL, NULL, member_free);
	struct tree tree = {tracer, members};
	bool is_attached = true;

	tracer->holding = true;
	for (unsigned i = 0; is_attached && !tracer->ending && request_pid(request, i); i++)
		is_attached = attach_named(&tree, i, error);
	if (is_attached && request->follow && !request->launched)
		is_attached = attach_children(&tree, error);
	tracer->holding = false;
	return is_attached;
}
