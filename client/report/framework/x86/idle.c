#include "client/report/framework/x86/idle.h"

#include "client/common/text.h"
#include "client/report/framework/x86/names.h"

bool computes_nothing(const struct tracerd_instruction *instruction)
{
	static const char *const idle[] = {
		"mov",	 "movzx",  "movsx",  "movsxd",	"cmp",	 "test",    "and",
		"xor",	 "bt",	   "bts",    "xchg",	"nop",	 "push",    "pop",
		"leave", "lfence", "mfence", "endbr64", "pause", "cmpxchg", NULL};
	const char *mnemonic = mnemonic_of(instruction);

	if (instruction->branch)
		return instruction->branch != TRACERD_BRANCH_SYSCALL &&
		       !g_str_has_prefix(mnemonic, "loop");
	return g_strv_contains(idle, mnemonic) || g_str_has_prefix(mnemonic, "set");
}
