#include "common/x86/capstone.h"
#include "common/x86/zydis.h"

#include <glib.h>

enum x86_decoded x86_decode(const uint8_t *bytes, size_t size, uint64_t pc,
			    struct x86_instruction *out)
{
	if (x86_decode_capstone(bytes, size, pc, out) == X86_DECODED)
		return X86_DECODED;
	return x86_decode_zydis(bytes, size, pc, out);
}

static bool zydis_print(const uint8_t *bytes, size_t size, uint64_t pc, char **out)
{
	struct zydis_decoded decoded;
	ZydisFormatter formatter;
	char text[256];

	if (zydis_decode(bytes, size, &decoded) != X86_DECODED)
		return false;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	if (ZYAN_FAILED(ZydisFormatterFormatInstruction(
		    &formatter, &decoded.instruction, decoded.operands,
		    decoded.instruction.operand_count_visible, text, sizeof(text), pc, NULL)))
		return false;
	*out = g_strdup(text);
	return true;
}

char *x86_disassemble(const uint8_t *bytes, size_t size, uint64_t pc)
{
	char *text = NULL;

	if (capstone_print(bytes, size, pc, &text) || zydis_print(bytes, size, pc, &text))
		return text;
	return g_strdup("(bad)");
}
