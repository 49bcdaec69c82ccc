#include "daemon/root/peer.h"

#include "common/cleanup.h"
#include "common/kernel.h"
#include "common/proc/status.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#define MAX_MAP_SIZE 16384

bool peer_identify(int socket, struct peer *peer, GError **error)
{
	struct ucred credentials;
	socklen_t size = sizeof(credentials);

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
		return fail_errno(error, "cannot identify the client");
	*peer = (struct peer){
		.pid = credentials.pid, .uid = credentials.uid, .gid = credentials.gid};
	return true;
}

/*
 * If the pidfd still lives after the directory is open, the number was not reused in between. A
 * kernel that has none to give leaves only the number, which pidfd_open() would go by as well.
 */
static int pin(int socket, pid_t pid)
{
	AUTO_CLOSE int pidfd = -1;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &(socklen_t){sizeof(pidfd)}) < 0)
		return errno == ENOPROTOOPT ? proc_open(pid, NULL) : -1;

	int directory = proc_open(pid, NULL);

	if (directory >= 0 && poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0) != 0)
		close_fd(&directory);
	return directory;
}

/*
 * The links in ns/ would need ptrace rights and wait for the peer's exec. The map tells as much:
 * only root can give another user namespace the same one as ours.
 */
static bool shares_user_namespace(int directory)
{
	g_autoptr(GString) ours = proc_read(AT_FDCWD, "/proc/self/uid_map", MAX_MAP_SIZE);

	if (!ours)
		return errno == ENOENT; /* a kernel without user namespaces */

	g_autoptr(GString) theirs = proc_read(directory, "uid_map", MAX_MAP_SIZE);

	return theirs && g_string_equal(ours, theirs);
}

static bool refuse_namespace(const char *kind, GError **error)
{
	return fail(error, ERROR_REFUSED,
		    "this tracerd serves no client in another %s namespace, such as a container's; "
		    "`trace-attach --private` starts a private daemon there",
		    kind);
}

bool peer_vet(int socket, struct peer *peer, GError **error)
{
	struct task_status ours, theirs;

	if (peer->pid == 0)
		return refuse_namespace("pid", error);

	AUTO_CLOSE int directory = pin(socket, peer->pid);
	AUTO_CLOSE int own_directory = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (!task_status_read(own_directory, 0, &ours, error))
		return false;
	/* NSpid begins at the namespace that /proc was mounted for. */
	if (ours.namespace_depth > 1)
		return fail(
			error, ERROR_REFUSED,
			"/proc shows the processes of another pid namespace; mount a new one in "
			"this container, as `unshare --mount-proc` does, or trace from the host");
	if (directory < 0 || !task_status_read(directory, 0, &theirs, NULL) ||
	    (!theirs.has_memory && theirs.threads <= 1))
		return fail(error, ERROR_REFUSED, "the process that connected has exited");
	/* It has a pid here, so it is in our namespace or one below. */
	if (theirs.namespace_depth != ours.namespace_depth)
		return refuse_namespace("pid", error);
	if (!shares_user_namespace(directory))
		return refuse_namespace("user", error);
	peer->administrator = peer->uid == 0 && theirs.uids[1] == 0 &&
			      theirs.effective_capabilities >> CAP_SYS_PTRACE & 1;
	return true;
}

bool peer_check_kernel(GError **error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot make a socket");

	AUTO_CLOSE int ours = ends[0];
	G_GNUC_UNUSED AUTO_CLOSE int theirs = ends[1];
	g_autoptr(GArray) groups = peer_groups(ours, error);
	struct peer peer = {0};

	if (groups && peer_identify(ours, &peer, error) && peer_vet(ours, &peer, error))
		return true;
	g_prefix_error(error, "telling users apart needs /proc and SO_PEERGROUPS (Linux 4.13): ");
	return false;
}

GArray *peer_groups(int socket, GError **error)
{
	g_autoptr(GArray) groups = g_array_new(false, false, sizeof(gid_t));
	socklen_t size = 0;

	/* ERANGE comes with the size that is needed. */
	while (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups->data, &size) < 0) {
		if (errno != ERANGE) {
			fail_errno(error, "cannot read the client's groups");
			return NULL;
		}
		g_array_set_size(groups, size / sizeof(gid_t));
	}
	return g_steal_pointer(&groups);
}
