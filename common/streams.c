#include "common/streams.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Only here is the signal held back: a broken stdout may have to end the program. */
static ssize_t write_message(void *unused, const char *text, size_t size)
{
	int saved = errno;
	sigset_t signals, before;
	ssize_t count = 0;

	(void)unused;
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &signals, &before);
	for (size_t done = 0; done < size && count >= 0; done += count)
		count = TEMP_FAILURE_RETRY(write(STDERR_FILENO, text + done, size - done));
	if (count < 0 && (errno == EPIPE || errno == EFBIG))
		sigtimedwait(&signals, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = saved;
	return (ssize_t)size;
}

void streams_guard(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", (fd == STDERR_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);

	FILE *messages = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_message});

	if (messages && setvbuf(messages, NULL, _IONBF, 0) == 0)
		stderr = messages;
}

/* No descriptor that came through an exec is close-on-exec, nor is one that dup2() has set. */
bool stdout_is_closed(void)
{
	return fcntl(STDOUT_FILENO, F_GETFD) != 0;
}

/* close_range() is as new as Linux 5.9. */
bool close_descriptors_from(int first, int kept, int also_kept)
{
	DIR *listing = opendir("/proc/self/fd");
	const struct dirent *entry;

	if (!listing)
		return false;
	while (errno = 0, entry = readdir(listing)) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd >= first && fd != kept && fd != also_kept && fd != dirfd(listing))
			close(fd);
	}

	bool is_whole = errno == 0;

	return closedir(listing) == 0 && is_whole;
}
