#include "proto/write/compressor.h"

/* For ZSTD_c_literalCompressionMode, which has had its number since zstd 1.4. */
#define ZSTD_STATIC_LINKING_ONLY
#include <glib.h>
#include <zstd.h>

/* zstd's own framing would eat the gain. */
#define MIN_COMPRESSED_SIZE 48
/* A smaller section is quickly done, and says little about the next. */
#define TELLING_SIZE (64 << 10)
#define MOST_SPARED 31

enum method {
	METHOD_USUAL,
	METHOD_MATCHES_ONLY,
	METHOD_ENTROPY_ONLY,
	METHOD_NONE,
};

static const int levels[] = {
	[METHOD_USUAL] = 1, [METHOD_MATCHES_ONLY] = -3, [METHOD_ENTROPY_ONLY] = -10000};

/* Where the first method leaves more than this share, the second is nearly as good. */
static const struct rule {
	enum method thorough, quick;
	unsigned poor_percent;
} rules[SECTION_COUNT] = {
	[SECTION_PATH_MISSES] = {METHOD_USUAL, METHOD_ENTROPY_ONLY, 20},
	[SECTION_PATH_LITERALS] = {METHOD_USUAL, METHOD_NONE, 70},
	[SECTION_VALUE_MISSES] = {METHOD_USUAL, METHOD_ENTROPY_ONLY, 20},
	/* Entropy coding would save a tenth of these, for twice the time. */
	[SECTION_VALUE_LITERALS] = {METHOD_MATCHES_ONLY, METHOD_NONE, 70},
};

struct compressor {
	ZSTD_CCtx *zstd;
	/* How many sections get the quick method after a poor result, and how many still will. */
	struct habit {
		unsigned spared, left;
	} habits[SECTION_COUNT];
};

struct compressor *compressor_new(void)
{
	struct compressor *compressor = g_new0(struct compressor, 1);

	compressor->zstd = ZSTD_createCCtx();
	return compressor;
}

void compressor_free(void *compressor)
{
	ZSTD_freeCCtx(((struct compressor *)compressor)->zstd);
	g_free(compressor);
}

static size_t compress(ZSTD_CCtx *zstd, enum method method, uint8_t *out, const uint8_t *bytes,
		       size_t size)
{
	if (!zstd || method == METHOD_NONE || size < MIN_COMPRESSED_SIZE)
		return 0;
	ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, levels[method]);
	if (method == METHOD_ENTROPY_ONLY)
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_literalCompressionMode, true);

	/* It fails, for lack of room, on what it cannot shrink. */
	size_t stored = ZSTD_compress2(zstd, out, size - 1, bytes, size);

	return ZSTD_isError(stored) ? 0 : stored;
}

size_t compressor_run(struct compressor *compressor, enum records_section section, uint8_t *out,
		      const uint8_t *bytes, size_t size)
{
	const struct rule *rule = &rules[section];
	struct habit *habit = &compressor->habits[section];

	if (!rule->poor_percent || size < TELLING_SIZE)
		return compress(compressor->zstd, rule->thorough, out, bytes, size);
	if (habit->left) {
		habit->left--;
		return compress(compressor->zstd, rule->quick, out, bytes, size);
	}

	size_t stored = compress(compressor->zstd, rule->thorough, out, bytes, size);
	bool is_poor = !stored || stored * 100 > size * rule->poor_percent;

	habit->left = habit->spared = is_poor ? MIN(2 * habit->spared + 1, MOST_SPARED) : 0;
	return stored;
}
