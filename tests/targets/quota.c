/*
 * Preloaded into trace-attach, this stands in for a file system with a quota of $QUOTA_BYTES on
 * each file. With $QUOTA_HIDDEN it acts like NFS, where only a failing write tells of it. With
 * $QUOTA_BY_DEVICE it acts like Linux before 5.14, which must be given the device.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

static long quota_bytes(void)
{
	const char *text = getenv("QUOTA_BYTES");

	return text ? strtol(text, NULL, 10) : 0;
}

static long used_by(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int fd, const void *bytes, size_t size)
{
	long used = used_by(fd), left = quota_bytes() - used;

	if (used >= 0 && left <= 0) {
		errno = EDQUOT;
		return -1;
	}
	if (used >= 0 && size > (size_t)left)
		size = left;
	return writev(fd, &(struct iovec){(void *)bytes, size}, 1);
}

static int is_device_of(int fd, const char *path)
{
	struct stat status;
	char name[64];

	if (fstat(fd, &status) < 0)
		return 0;
	snprintf(name, sizeof(name), "/dev/block/%u:%u", major(status.st_dev),
		 minor(status.st_dev));
	return strcmp(name, path) == 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
	static int refused_fd = -1;
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (number == SYS_quotactl_fd && getenv("QUOTA_BY_DEVICE")) {
		refused_fd = (int)words[0];
		errno = ENOSYS;
		return -1;
	}
	if (number == SYS_quotactl && is_device_of(refused_fd, (const char *)words[1])) {
		number = SYS_quotactl_fd;
		words[1] = words[0];
		words[0] = refused_fd;
	}
	if (number != SYS_quotactl_fd || getenv("QUOTA_HIDDEN") ||
	    (unsigned)words[1] != QCMD((unsigned)Q_GETQUOTA, USRQUOTA))
		return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	*(struct dqblk *)words[3] = (struct dqblk){.dqb_bhardlimit = quota_bytes() / QIF_DQBLKSIZE,
						   .dqb_curspace = used_by((int)words[0])};
	return 0;
}
