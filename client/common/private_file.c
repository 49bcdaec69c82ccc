#include "client/common/private_file.h"

#include <sys/stat.h>
#include <unistd.h>

bool private_file_check_owner(int fd, const char *path, GError **error)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return fail_errno(error, "cannot write %s", path);
	return !S_ISREG(status.st_mode) || status.st_uid == geteuid() || geteuid() == 0 ||
	       fail(error, ERROR_FAILED,
		    "%s belongs to another user, who could read it; name another file", path);
}

bool private_file_set_mode(int fd, const char *path, GError **error)
{
	struct stat status;

	return (fstat(fd, &status) == 0 &&
		(!S_ISREG(status.st_mode) || fchmod(fd, PRIVATE_FILE_MODE) == 0)) ||
	       fail_errno(error, "cannot make %s private", path);
}
