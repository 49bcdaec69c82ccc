/* Says what it inherited, or which signals reach it. */
#include "target.h"

#include <fcntl.h>

static void show_lines(const char *path, const char *const *prefixes)
{
	FILE *file = fopen(path, "r");
	char line[512];

	CHECK(file);
	while (fgets(line, sizeof(line), file))
		for (const char *const *prefix = prefixes; *prefix; prefix++)
			if (strncmp(line, *prefix, strlen(*prefix)) == 0)
				dprintf(STDOUT_FILENO, "%s", line);
	fclose(file);
}

static void inherited(void)
{
	char directory[4096];

	for (int fd = 0; fd < 256; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			SAY("descriptor %d %#x", fd, fcntl(fd, F_GETFL));
	for (char **variable = environ; *variable; variable++)
		SAY("%s", *variable);
	SAY("%s in %s", program_invocation_name, getcwd(directory, sizeof(directory)));
	SAY("children %d", waitpid(-1, NULL, WNOHANG));
	show_lines("/proc/self/status",
		   (const char *[]){"Name", "Umask", "SigPnd", "ShdPnd", "SigBlk", "SigIgn",
				    "SigCgt", "Cpus_allowed", "NoNewPrivs", "Seccomp", NULL});
	show_lines("/proc/self/limits", (const char *[]){"", NULL});
	show_lines("/proc/self/cgroup", (const char *[]){"", NULL});
}

static void say_signal(int number, siginfo_t *info, void *context)
{
	char line[] = "signal 00\n";

	(void)info;
	(void)context;
	line[7] = (char)(number < 10 ? ' ' : '0' + number / 10);
	line[8] = (char)('0' + number % 10);
	CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

/* Until stdin closes. */
static void signals(void)
{
	const int numbers[] = {SIGHUP, SIGINT, SIGUSR1, SIGUSR2, SIGTERM, SIGRTMIN, SIGRTMAX};

	for (size_t i = 0; i < COUNT(numbers); i++)
		handle(numbers[i], say_signal, SA_RESTART);
	SAY("ready %d", getpid());
	while (await_line())
		SAY("alive");
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {{"inherited", inherited}, {"signals", signals}};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
