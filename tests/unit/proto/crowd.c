/* Memory stays bounded with a thousand busy threads whose addresses do not compress. */
#include "tests/unit/proto/model.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 1000
#define TURNS 40
#define RUNS_PER_TURN 1000
#define MAX_RESIDENT_KB (160 << 10)

static uint64_t next_address(uint64_t address)
{
	return address * 6364136223846793005 + 1442695040888963407;
}

/* About 360 MB, with no watermark to help the reader. */
static bool write_crowd(int fd)
{
	static const struct block block = {
		.count = 1,
		.instructions = {{.length = 1, .operands_end = 1, .values_end = 1}},
		.operands = {{.kind = TRACERD_READ, .size = 1}},
	};
	static struct stream *streams[THREADS];
	struct trace_file *file = trace_file_new(fd, 0);
	struct writer *writer = writer_new(trace_file_write, file);
	uint64_t words[2 * RUNS_PER_TURN], address = 0;

	writer_start(writer, NULL, &(struct writer_clock){.ticks_per_second = 1000000000});

	uint64_t word = run_word(writer_define_block(writer, &block), 1);

	for (unsigned i = 0; i < THREADS; i++)
		streams[i] = stream_open(writer, 1, i, 0, 0);
	for (unsigned turn = 0; turn < TURNS * THREADS; turn++) {
		for (size_t i = 0; i < G_N_ELEMENTS(words); i += 2) {
			words[i] = word;
			words[i + 1] = address = next_address(address);
		}
		stream_stamp(streams[turn % THREADS], turn, 0);
		stream_append(streams[turn % THREADS], words, G_N_ELEMENTS(words));
	}
	return writer_finish(writer, NULL, NULL) && trace_file_finish(file, NULL);
}

static bool read_crowd(int fd)
{
	const struct tracerd_options options = {.size = sizeof(options),
						.want = TRACERD_WANT_ACCESSES};
	const struct tracerd_batch *batch;
	struct tracerd_reader *reader;
	uint64_t address = 0, right = 0;

	tracerd_reader_open(fd, &options, &reader);
	while (tracerd_reader_next(reader, &batch) == TRACERD_OK)
		for (size_t i = 0; i < batch->count; i++)
			right += batch->records[i].address == (address = next_address(address));
	return tracerd_reader_footer(reader) && right == (uint64_t)THREADS * TURNS * RUNS_PER_TURN;
}

static pid_t start(bool (*work)(int), int fd, int other_fd)
{
	pid_t child = fork();

	if (!child) {
		close(other_fd);
		_exit(!work(fd));
	}
	return child;
}

static void check_child(pid_t child)
{
	struct rusage usage;
	int status;

	assert_int_equal(wait4(child, &status, 0, &usage), child);
	assert_int_equal(status, 0);
	print_message("peak: %ld MB\n", usage.ru_maxrss >> 10);
	assert_in_range(usage.ru_maxrss, 1, MAX_RESIDENT_KB);
}

static void through_a_pipe(void **state)
{
	int ends[2];

	(void)state;
#ifdef __SANITIZE_ADDRESS__
	print_message("ASan keeps freed memory resident\n");
	skip();
#endif
	assert_int_equal(pipe(ends), 0);

	pid_t writer = start(write_crowd, ends[1], ends[0]);
	pid_t reader = start(read_crowd, ends[0], ends[1]);

	close(ends[0]);
	close(ends[1]);
	check_child(writer);
	check_child(reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(through_a_pipe)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
