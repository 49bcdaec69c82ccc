#include "client/attach/output/room.h"

#include "client/common/scope.h"
#include "common/kernel.h"
#include "common/quantity.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/quota.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define ENDLESS UINT64_MAX
#define USUAL_RESERVE (UINT64_C(1) << 30)
#define LEAST_RESERVE (UINT64_C(16) << 20)
/* Others fill the disk too, but on a cluster each look at it is a request to a server. */
#define LOOK_AFTER_BYTES (UINT64_C(4) << 20)
#define LOOK_AFTER_FRACTION 256
#define LOOK_AFTER_US G_USEC_PER_SEC

enum bound {
	DISK,
	USER_QUOTA,
	GROUP_QUOTA,
	FILE_SIZE,
	BOUND_COUNT
};

struct space {
	uint64_t free, total;
};

static const struct space endless = {ENDLESS, ENDLESS};

struct room {
	int fd;
	struct stat status;
	uint64_t reserves[BOUND_COUNT];
	enum bound tightest;
	uint64_t at_start, left;
	uint64_t unlooked; /* may be written without another look */
	int64_t next_look;
};

static uint64_t minus(uint64_t amount, uint64_t part)
{
	return amount - MIN(amount, part);
}

/* A project's quota shows here too. Some file systems have no size, and give 0. */
static struct space disk_space(int fd)
{
	struct statvfs disk;

	if (fstatvfs(fd, &disk) < 0 || !disk.f_blocks)
		return endless;
	return (struct space){disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize};
}

/* Linux before 5.14 must be given the device, which a container or a tmpfs does not have. */
static bool get_quota(int fd, unsigned command, unsigned id, struct dqblk *quota)
{
	struct stat status;

	if (syscall(SYS_quotactl_fd, fd, command, id, quota) == 0)
		return true;
	if (errno != ENOSYS || fstat(fd, &status) < 0)
		return false;

	g_autofree char *device =
		g_strdup_printf("/dev/block/%u:%u", major(status.st_dev), minor(status.st_dev));

	return syscall(SYS_quotactl, command, device, id, quota) == 0;
}

static struct space quota_space(int fd, unsigned type, unsigned id)
{
	struct dqblk quota = {0};

	/* systemd counts the call as privileged, and its filters kill. */
	if (prctl(PR_GET_SECCOMP) > 0 ||
	    !get_quota(fd, QCMD((unsigned)Q_GETQUOTA, type), id, &quota))
		return endless;

	/* The soft limit is the lower, and becomes hard after a time. */
	uint64_t limit = (quota.dqb_bsoftlimit ?: quota.dqb_bhardlimit) * QIF_DQBLKSIZE;

	return limit ? (struct space){minus(limit, quota.dqb_curspace), limit} : endless;
}

static struct space file_space(int fd)
{
	struct rlimit limit;
	struct stat status;

	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY ||
	    fstat(fd, &status) < 0)
		return endless;

	off_t position = fcntl(fd, F_GETFL) & O_APPEND ? status.st_size : lseek(fd, 0, SEEK_CUR);

	return (struct space){minus(limit.rlim_cur, position), limit.rlim_cur};
}

static struct space measure(const struct room *room, enum bound bound)
{
	if (!S_ISREG(room->status.st_mode))
		return endless;
	switch (bound) {
	case DISK:
		return disk_space(room->fd);
	case USER_QUOTA:
		return quota_space(room->fd, USRQUOTA, room->status.st_uid);
	case GROUP_QUOTA:
		return quota_space(room->fd, GRPQUOTA, room->status.st_gid);
	default:
		return file_space(room->fd);
	}
}

/*
 * A large disk has many writers, so its reserve is larger. One that is nearly full still takes a
 * small trace, or one of the size that the user asked for, but not down to its last bytes.
 */
static uint64_t reserve_for(struct space space, uint64_t max_size)
{
	uint64_t unasked = space.free - (max_size < space.free ? max_size : 0);
	uint64_t usual = MAX(USUAL_RESERVE, space.total / 100);

	return MAX(MIN(usual, unasked / 2), MIN(LEAST_RESERVE, space.total / 20));
}

static void take_in(struct room *room, enum bound bound, struct space space)
{
	uint64_t left = space.total == ENDLESS ? ENDLESS : minus(space.free, room->reserves[bound]);

	if (bound == 0 || left < room->left) {
		room->left = left;
		room->tightest = bound;
	}
}

struct room *room_new(int fd, struct room_terms terms)
{
	struct room *room = SCOPE_NEW(struct room, 1);

	room->fd = fd;
	fstat(fd, &room->status);
	for (enum bound bound = 0; bound < BOUND_COUNT; bound++) {
		struct space space = measure(room, bound);

		if (bound != FILE_SIZE && terms.replaces && space.total != ENDLESS)
			space.free += (uint64_t)room->status.st_blocks * S_BLKSIZE;
		if (space.total != ENDLESS && (bound != FILE_SIZE || terms.is_shared))
			room->reserves[bound] = reserve_for(space, terms.max_size);
		take_in(room, bound, space);
	}
	room->at_start = room->left;
	return room;
}

uint64_t room_at_start(const struct room *room)
{
	return room->at_start;
}

uint64_t room_left(struct room *room, uint64_t wanted)
{
	int64_t now = g_get_monotonic_time();

	if (wanted >= room->unlooked || now >= room->next_look) {
		for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
			take_in(room, bound, measure(room, bound));
		room->unlooked = MIN(room->left / LOOK_AFTER_FRACTION, LOOK_AFTER_BYTES);
		room->next_look = now + LOOK_AFTER_US;
	}
	return room->left;
}

void room_spend(struct room *room, uint64_t bytes)
{
	room->left = minus(room->left, bytes);
	room->unlooked = minus(room->unlooked, bytes);
}

char *room_describe(const struct room *room)
{
	static const char *const names[BOUND_COUNT] = {"the disk", "your quota",
						       "your group's quota", "ulimit -f"};
	uint64_t reserve = room->reserves[room->tightest];
	g_autofree char *size = format_size(reserve);

	return reserve ? g_strdup_printf("to leave %s of %s free", size, names[room->tightest])
		       : g_strdup_printf("to stay within %s", names[room->tightest]);
}
