#include "client/report/framework/x86/names.h"

#include "proto/events.h"

#include <Zydis/Zydis.h>
#include <glib.h>

const char *kind_name(unsigned kind)
{
	static const char *const names[] = {
		[TRACERD_INSTR] = "instr", [TRACERD_READ] = "read",
		[TRACERD_WRITE] = "write", [TRACERD_PREFETCH] = "prefetch",
		[TRACERD_FLUSH] = "flush",
	};

	return kind < G_N_ELEMENTS(names) ? names[kind] : event_kind(kind)->name;
}

const char *mnemonic_of(const struct tracerd_instruction *instruction)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, instruction->bytes,
						      instruction->length, &decoded)))
		return "unknown";
	return ZydisMnemonicGetString(decoded.mnemonic);
}
