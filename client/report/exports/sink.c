#include "client/report/exports/sink.h"

#include "client/report/framework/output.h"
#include "common/error.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>

/* Low levels: these records repeat so much that higher ones cost far more than they save. */
static const struct compression {
	const char *suffix;
	int filter;
	const char *options;
} compressions[] = {
	{".gz", ARCHIVE_FILTER_GZIP, "compression-level=3"},
	{".xz", ARCHIVE_FILTER_XZ, "compression-level=1,threads=0"},
	{".bz2", ARCHIVE_FILTER_BZIP2, ""},
	{".zst", ARCHIVE_FILTER_ZSTD, ""},
};

static void compressor_failed(struct sink *sink)
{
	int cause = archive_errno(sink->compressor);

	if (!sink->error)
		fail(&sink->error, ERROR_FAILED, "cannot write %s: %s", sink->path,
		     cause > 0 ? g_strerror(cause) : archive_error_string(sink->compressor));
}

static void start_compressor(struct sink *sink, const struct compression *compression)
{
	struct archive *compressor = sink->compressor = archive_write_new();
	struct archive_entry *entry = archive_entry_new();

	archive_entry_set_filetype(entry, AE_IFREG);
	/* Else a pipe's last block is padded with zeros, as for a tape. */
	if (archive_write_set_bytes_in_last_block(compressor, 1) ||
	    archive_write_add_filter(compressor, compression->filter) ||
	    archive_write_set_format_raw(compressor) ||
	    archive_write_set_options(compressor, compression->options) ||
	    archive_write_open_fd(compressor, sink->fd) || archive_write_header(compressor, entry))
		compressor_failed(sink);
	archive_entry_free(entry);
}

struct sink *sink_open(const char *path, GError **error)
{
	bool is_stdout = g_str_equal(path, "-");
	int fd = is_stdout ? STDOUT_FILENO : output_open(path, error);
	g_autofree char *lower = g_ascii_strdown(path, -1);
	struct stat status;

	if (fd < 0)
		return NULL;

	struct sink *sink = g_new0(struct sink, 1);

	sink->at = sink->buffer;
	sink->path = g_strdup(is_stdout ? "stdout" : path);
	sink->fd = fd;
	for (size_t i = 0; i < G_N_ELEMENTS(compressions); i++)
		if (g_str_has_suffix(lower, compressions[i].suffix))
			start_compressor(sink, &compressions[i]);
	sink->can_patch =
		!is_stdout && !sink->compressor && !fstat(fd, &status) && S_ISREG(status.st_mode);
	return sink;
}

void sink_flush(struct sink *sink)
{
	for (const char *from = sink->buffer; from < sink->at && !sink->error;) {
		ssize_t written = sink->compressor ? archive_write_data(sink->compressor, from,
									sink->at - from)
						   : write(sink->fd, from, sink->at - from);

		if (written >= 0)
			from += written;
		else if (sink->compressor)
			compressor_failed(sink);
		else
			fail_errno(&sink->error, "cannot write %s", sink->path);
	}
	sink->at = sink->buffer;
}

void sink_patch(struct sink *sink, uint64_t offset, const void *bytes, size_t size)
{
	sink_flush(sink);
	if (!sink->error && pwrite(sink->fd, bytes, size, (off_t)offset) != (ssize_t)size)
		fail_errno(&sink->error, "cannot write %s", sink->path);
}

bool sink_close(struct sink *sink, GError **error)
{
	sink_flush(sink);
	if (sink->compressor && archive_write_close(sink->compressor))
		compressor_failed(sink);
	archive_write_free(sink->compressor);
	/* A network file system may report a full disk only now. */
	if (sink->fd != STDOUT_FILENO && close(sink->fd) && !sink->error)
		fail_errno(&sink->error, "cannot write %s", sink->path);

	bool written = !sink->error;

	if (!written)
		g_propagate_error(error, sink->error);
	g_free(sink->path);
	g_free(sink);
	return written;
}
