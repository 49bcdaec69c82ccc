/* Outputs hold addresses, code or source, so only their owner may read them. */
#pragma once

#include "common/error.h"

#define PRIVATE_FILE_MODE 0600
#define PRIVATE_DIRECTORY_MODE 0700

/* Refuses a file that was there before and is another user's. Root may write to anyone's. */
bool private_file_check_owner(int fd, const char *path, GError **error);
/*
 * The umask can have taken bits from a new file, and an old one has its own. Leaves pipes and
 * devices alone. Fails on a file system that has no modes, which is worth only a warning.
 */
bool private_file_set_mode(int fd, const char *path, GError **error);
