#include "common/proc/maps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

struct maps_file maps_file_open(int fd)
{
	return (struct maps_file){.stream = fd < 0 ? NULL : fdopen(fd, "r")};
}

void maps_file_close(struct maps_file *file)
{
	g_clear_pointer(&file->stream, fclose);
	free(file->line);
}

static void parse(char *line, struct tracerd_mapping *mapping)
{
	char *at;

	*mapping = (struct tracerd_mapping){.start = strtoull(line, &at, 16)};
	if (*at != '-')
		return;
	mapping->end = strtoull(at + 1, &at, 16);
	if (strlen(at) < sizeof(" rwxp"))
		return;
	mapping->flags = (at[1] == 'r' ? TRACERD_MAPPING_READ : 0) |
			 (at[2] == 'w' ? TRACERD_MAPPING_WRITE : 0) |
			 (at[3] == 'x' ? TRACERD_MAPPING_EXECUTE : 0) |
			 (at[4] == 's' ? TRACERD_MAPPING_SHARED : 0);
	mapping->offset = strtoull(at + 5, &at, 16);

	unsigned major = strtoul(at, &at, 16);
	if (*at != ':')
		return;
	unsigned minor = strtoul(at + 1, &at, 16);

	mapping->device = makedev(major, minor);
	mapping->inode = strtoull(at, &at, 10);
	at[strcspn(at, "\n")] = '\0';
	mapping->path = at + strspn(at, " ");
}

bool maps_file_next(struct maps_file *file, struct tracerd_mapping *mapping)
{
	if (!file->stream || getline(&file->line, &file->capacity, file->stream) <= 0)
		return false;
	parse(file->line, mapping);
	return true;
}
