/*
 * in_container KIND ROOT COMMAND...: runs the command as process 1 of a container, and says
 * nothing. ROOT has the empty directories proc, dev, usr, etc and out. Beside it lie `out`, to be
 * shared, and an empty `layer`.
 *
 * apptainer  user, mount and pid namespaces; the same uid; no capability
 * podman     the same, but as the namespace's root, and on an overlay
 * docker     mount and pid namespaces, on an overlay; for root
 * chroot     as apptainer, but with chroot() in place of pivot_root()
 * hostproc   as apptainer, but with the host's /proc
 */
#include "target.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>

static void write_map(const char *path, unsigned inside, unsigned outside)
{
	int fd = open(path, O_WRONLY);

	require(fd >= 0 && dprintf(fd, "%u %u 1", inside, outside) > 0);
	close(fd);
}

static void enter_user_namespace(bool as_root)
{
	unsigned uid = getuid(), gid = getgid();

	require(unshare(CLONE_NEWUSER) == 0);
	require(write(open("/proc/self/setgroups", O_WRONLY | O_CLOEXEC), "deny", 4) == 4);
	write_map("/proc/self/uid_map", as_root ? 0 : uid, uid);
	write_map("/proc/self/gid_map", as_root ? 0 : gid, gid);
}

static void share(const char *path)
{
	CHECK(mount(path, path + 1, NULL, MS_BIND | MS_REC, NULL) == 0);
}

int main(int argc, char **argv)
{
	CHECK(argc > 3);

	const char *kind = argv[1], *root = argv[2];
	bool is_docker = strcmp(kind, "docker") == 0, is_podman = strcmp(kind, "podman") == 0;
	char options[PAGE];
	int status;

	if (!is_docker)
		enter_user_namespace(is_podman);
	require(unshare(CLONE_NEWNS | CLONE_NEWPID) == 0);

	pid_t child = fork();

	if (child) {
		CHECK(waitpid(child, &status, 0) == child);
		return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
	require(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
	snprintf(options, sizeof(options), "lowerdir=%s:%s/../layer", root, root);
	/* Before Linux 5.11 only root can mount an overlay. */
	if (!(is_docker || is_podman) || mount("overlay", root, "overlay", 0, options) < 0)
		CHECK(mount(root, root, NULL, MS_BIND, NULL) == 0);
	CHECK(chdir(root) == 0);
	share("/usr");
	share("/etc");
	share("/dev");
	CHECK(mount("../out", "out", NULL, MS_BIND, NULL) == 0);
	if (strcmp(kind, "hostproc") == 0)
		share("/proc");
	else
		require(mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0);
	if (strcmp(kind, "chroot") == 0)
		CHECK(chroot(".") == 0);
	else
		CHECK(syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0);
	CHECK(chdir("/") == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	execv(argv[3], argv + 3);
	CHECK(false);
}
