#include "tests/unit/x86/support.h"

#include <inttypes.h>
#include <string.h>

const struct x86_xsave_layout avx512_layout = {
	.enabled = 0xff,
	.offsets = {0, 0, 576, 960, 1024, 1088, 1152, 1664},
	.sizes = {0, 0, 256, 64, 64, 64, 512, 1024},
};

size_t parse_hex(const char *text, uint8_t *out)
{
	size_t size = strlen(text) / 2;

	for (size_t i = 0; i < size; i++)
		out[i] = g_ascii_xdigit_value(text[2 * i]) * 16 +
			 g_ascii_xdigit_value(text[2 * i + 1]);
	return size;
}

char *format_hex(const uint8_t *bytes, size_t size)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", bytes[i]);
	return g_string_free(text, false);
}

char *format_accesses(const struct tracerd_record *records, size_t count)
{
	static const char *const kinds[] = {"instr", "read", "write", "prefetch", "flush"};
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < count; i++)
		g_string_append_printf(text, "%s%s 0x%" PRIx64 " %" PRIu64, i ? "; " : "",
				       kinds[records[i].kind], records[i].address, records[i].size);
	return g_string_free(text, false);
}

uint64_t random_word(GRand *random)
{
	uint64_t high = g_rand_int(random);

	return high << 32 | g_rand_int(random);
}

static bool read_zeros(void *context G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED, void *out,
		       size_t size)
{
	memset(out, 0, size);
	return true;
}

struct x86_state random_state(GRand *random, uint8_t *xsave)
{
	struct x86_state state = {
		.xsave = xsave,
		.xsave_size = AVX512_XSAVE_SIZE,
		.layout = &avx512_layout,
		.read = read_zeros,
	};

	state.fs_base = random_word(random);
	state.gs_base = random_word(random);
	for (unsigned i = 0; i < X86_GPR_COUNT; i++)
		state.gprs[i] = random_word(random);
	for (unsigned i = 0; i < AVX512_XSAVE_SIZE; i++)
		xsave[i] = g_rand_int(random);
	xsave[XSAVE_STATE_BITS_AT] = avx512_layout.enabled;
	return state;
}

/* What follows the ModRM byte: a SIB byte, a negative displacement, an immediate. */
static const uint8_t tail[] = {0x8b, 0xf0, 0xfe, 0xff, 0xff, 0x03, 0x02, 0x01, 0x80, 0x05, 0x06};

static void visit_modrm(const uint8_t *start, size_t size, uint8_t opcode, uint8_t modrm,
			encoding_visitor *visit, void *context)
{
	uint8_t bytes[2 * X86_MAX_LENGTH] = {0};

	memcpy(bytes, start, size);
	bytes[size] = opcode;
	bytes[size + 1] = modrm;
	memcpy(bytes + size + 2, tail, sizeof(tail));
	visit(bytes, context);
}

static void visit_opcodes(const uint8_t *start, size_t size, bool every_register,
			  encoding_visitor *visit, void *context)
{
	for (unsigned opcode = 0; opcode <= UINT8_MAX; opcode++) {
		for (unsigned reg = 0; reg < 8; reg++) {
			visit_modrm(start, size, opcode, reg << 3 | 0x05, visit, context);
			visit_modrm(start, size, opcode, reg << 3 | 0x44, visit, context);
			for (unsigned rm = every_register ? 0 : 7; rm < 8; rm++)
				visit_modrm(start, size, opcode, reg << 3 | 0xc0 | rm, visit,
					    context);
		}
	}
}

void visit_legacy_encodings(encoding_visitor *visit, void *context)
{
	static const char *const prefixes[] = {
		"",	"48",	"47",	  "66",	  "6648", "f2",	  "f248", "f3",	  "f348", "f0",
		"66f0", "f066", "f2f048", "66f2", "f266", "66f3", "f366", "f2f3", "f3f2", "67",
		"6766", "6667", "67f3",	  "f367", "64",	  "6567", "643e", "6664", "f364", "f22e",
	};
	static const char *const maps[] = {"", "0f", "0f38", "0f3a"};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		for (size_t map = 0; map < G_N_ELEMENTS(maps); map++) {
			uint8_t start[X86_MAX_LENGTH];
			size_t size = parse_hex(prefixes[i], start);

			size += parse_hex(maps[map], start + size);
			visit_opcodes(start, size, map == 1, visit, context);
		}
	}
}

void visit_vex_encodings(encoding_visitor *visit, void *context)
{
	for (unsigned fields = 0; fields < 16; fields++) {
		/* W, an unused vvvv, L and pp. */
		uint8_t last = (fields & 8) << 4 | 0x78 | (fields & 7);

		for (uint8_t map = 1; map <= 3; map++) {
			uint8_t vex[] = {0xc4, 0xe0 | map, last};
			uint8_t extended[] = {0x64, 0x67, 0xc4, map, last & ~0x60};
			uint8_t xop[] = {0x8f, 0xe7 + map, last};

			visit_opcodes(vex, sizeof(vex), false, visit, context);
			visit_opcodes(extended, sizeof(extended), false, visit, context);
			if (fields % 4 == 0)
				visit_opcodes(xop, sizeof(xop), false, visit, context);
		}
	}
}

void visit_evex_encodings(encoding_visitor *visit, void *context)
{
	static const uint8_t maps[] = {1, 2, 3, 5, 6};

	for (size_t map = 0; map < G_N_ELEMENTS(maps); map++) {
		for (unsigned fields = 0; fields < 48; fields++) {
			/* W, an unused vvvv and pp; then the length, broadcast and a mask. */
			uint8_t second = (fields & 4) << 5 | 0x7c | (fields & 3);
			uint8_t third = fields / 8 << 4 | 0x08 | (1 + fields % 7);
			uint8_t evex[] = {0x62, 0xf0 | maps[map], second, third};

			visit_opcodes(evex, sizeof(evex), false, visit, context);
		}
	}
}
