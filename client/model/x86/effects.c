#include "client/model/x86/effects.h"

#include "common/x86/zydis.h"

#include <glib.h>

/* By a mnemonic without the v of its AVX form. The first pattern that matches counts. */
static const struct rule {
	const char *pattern;
	enum effect_action action;
} rules[] = {
	{"mov|movzx|mov[dq]|mov[au]p[sd]|movdq[au][0-9]*|movnt(i|dq|dqa|p[sd])|lddqu|push|pop",
	 ACT_COPY},
	{"movsxd?|cdqe|cwde", ACT_SIGN_EXTEND},
	{"xchg", ACT_EXCHANGE},
	{"cmov.*", ACT_SELECT},
	{"set(n?[bloszp]|n?[bl]e)", ACT_SET},
	{"j(n?[bloszp]|n?[bl]e)", ACT_BRANCH},
	{"jmp|call", ACT_JUMP},
	{"add|sub|inc|dec|neg|not|xor", ACT_ADD},
	{"lea", ACT_ADDRESS},
	{"i?mul|i?div", ACT_MULTIPLY},
	{"and", ACT_AND},
	{"or", ACT_OR},
	{"cmp", ACT_COMPARE},
	{"test", ACT_TEST},
	{"shl", ACT_SHIFT_LEFT},
	{"shr", ACT_SHIFT_RIGHT},
	{"sar", ACT_SHIFT_SIGNED},
	{"(add|sub|mul|div|sqrt|xor)p[sd]|p(add|sub)[bwdq]|pxor[dq]?|fn?m(add|sub)[0-9]+p[sd]",
	 ACT_LANES},
	{"(add|sub|mul|div|sqrt|min|max|mov)s[sd]|fn?m(add|sub)[0-9]+s[sd]|cvtt?s[sdi]2s[sdi]",
	 ACT_SCALAR},
	{"u?comis[sd]", ACT_COMPARE_SCALAR},
};

static void *match_rules(G_GNUC_UNUSED void *unused)
{
	static uint8_t actions[ZYDIS_MNEMONIC_MAX_VALUE + 1];

	for (size_t i = G_N_ELEMENTS(rules); i--;) {
		g_autofree char *whole = g_strdup_printf("^v?(%s)$", rules[i].pattern);
		g_autoptr(GRegex) pattern = g_regex_new(whole, 0, 0, NULL);

		for (int mnemonic = 0; mnemonic <= ZYDIS_MNEMONIC_MAX_VALUE; mnemonic++)
			if (g_regex_match(pattern, ZydisMnemonicGetString(mnemonic), 0, NULL))
				actions[mnemonic] = rules[i].action;
	}
	return actions;
}

static enum effect_action action_of(const ZydisDecodedInstruction *instruction)
{
	static GOnce actions = G_ONCE_INIT;

	/* movsd is the name of two instructions. */
	if (instruction->meta.category == ZYDIS_CATEGORY_STRINGOP)
		return instruction->opcode == 0xa4 || instruction->opcode == 0xa5 ? ACT_MOVE_STRING
										  : ACT_OTHER;
	if (instruction->avx.mask.mode >= ZYDIS_MASK_MODE_MERGING ||
	    instruction->avx.broadcast.mode)
		return ACT_OTHER;
	return ((const uint8_t *)g_once(&actions, match_rules, NULL))[instruction->mnemonic];
}

/* EFFECT_REGISTERS for one that is not followed. */
static unsigned number_of(ZydisRegister reg)
{
	ZydisRegisterClass class = ZydisRegisterGetClass(reg);

	if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM ||
	    class == ZYDIS_REGCLASS_ZMM)
		return FIRST_VECTOR + ZydisRegisterGetId(reg);
	if (class == ZYDIS_REGCLASS_FLAGS)
		return FLAGS_REGISTER;
	return zydis_gpr(reg) == X86_NO_GPR ? EFFECT_REGISTERS : zydis_gpr(reg);
}

static uint64_t set_of(ZydisRegister reg)
{
	return REGISTER_BIT(number_of(reg)) & ~REGISTER_BIT(EFFECT_REGISTERS) &
	       ~REGISTER_BIT(X86_RSP);
}

static struct effect_place register_place(ZydisRegister reg, unsigned size)
{
	return (struct effect_place){set_of(reg) ? AT_REGISTER : AT_NOTHING, number_of(reg), size,
				     reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH ? 8 : 0};
}

static struct effect_place place_of_operand(const ZydisDecodedOperand *operand,
					    struct effect *effect)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return register_place(operand->reg.value, operand->size / 8);
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		effect->constant = operand->imm.value.u;
	return (struct effect_place){operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? AT_MEMORY
										: AT_CONSTANT,
				     .size = MIN(operand->size / 8, 64)};
}

static void note_registers(const struct zydis_decoded *decoded, struct effect *effect)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	const char *name = ZydisMnemonicGetString(instruction->mnemonic);
	bool touches_nothing = instruction->meta.category == ZYDIS_CATEGORY_WIDENOP ||
			       instruction->meta.category == ZYDIS_CATEGORY_NOP ||
			       instruction->meta.category == ZYDIS_CATEGORY_PREFETCH ||
			       instruction->meta.category == ZYDIS_CATEGORY_STRINGOP;

	for (const ZydisDecodedOperand *operand = decoded->operands;
	     operand < decoded->operands + instruction->operand_count; operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			effect->reads |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ
						 ? set_of(operand->reg.value)
						 : 0;
			effect->writes |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE
						  ? set_of(operand->reg.value)
						  : 0;
		} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			uint64_t set = set_of(operand->mem.base) | set_of(operand->mem.index);

			effect->reads |= set;
			if (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && !touches_nothing)
				effect->addressing |= set;
			if (effect->base == X86_NO_GPR && effect->index == X86_NO_GPR) {
				effect->base = zydis_gpr(operand->mem.base);
				effect->index =
					operand->mem.scale > 1 && effect->action != ACT_ADDRESS
						? X86_NO_GPR
						: zydis_gpr(operand->mem.index);
			}
		}
	}
	effect->saves_vectors = strstr(name, "xsave");
	effect->restores_vectors = strstr(name, "xrstor");
	if (effect->restores_vectors || g_str_has_prefix(name, "vzero"))
		effect->writes |= ALL_VECTORS;
}

/* AVX has a mask after the destination, and then two sources. Older forms read the destination. */
static void note_places(const struct zydis_decoded *decoded, struct effect *effect)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	struct effect_place places[ZYDIS_MAX_OPERAND_COUNT] = {0};
	unsigned count = 0;

	for (unsigned i = 0;
	     i < MAX(instruction->operand_count_visible, effect->action == ACT_SIGN_EXTEND ? 2 : 0);
	     i++)
		if (decoded->operands[i].encoding != ZYDIS_OPERAND_ENCODING_MASK)
			places[count++] = place_of_operand(&decoded->operands[i], effect);

	const ZydisDecodedOperand *first = &decoded->operands[0];
	bool reads_first =
		first->actions & ZYDIS_OPERAND_ACTION_MASK_READ || effect->action == ACT_SELECT;

	if (first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		effect->to = places[0];
	effect->a = places[count > 2 || !reads_first];
	effect->b = places[count > 2 || !reads_first ? 2 : 1];
	effect->element = MAX(first->element_size / 8, 1);
}

static void correct_places(const struct zydis_decoded *decoded, struct effect *effect)
{
	const char *name = ZydisMnemonicGetString(decoded->instruction.mnemonic);
	const struct effect_place stack = {AT_MEMORY,
					   .size = decoded->instruction.operand_width / 8};
	bool has_one_source =
		effect->a.type == AT_REGISTER && !memcmp(&effect->a, &effect->b, sizeof(effect->a));

	if (g_str_equal(name, "push")) {
		effect->to = stack;
	} else if (g_str_equal(name, "pop")) {
		effect->a = stack;
	} else if (effect->action == ACT_ADDRESS) {
		effect->a = register_place(decoded->operands[1].mem.base, effect->to.size);
		effect->b = register_place(decoded->operands[1].mem.index, effect->to.size);
		effect->constant = decoded->operands[1].mem.scale;
	} else if (effect->action == ACT_MULTIPLY &&
		   decoded->instruction.operand_count_visible == 1) {
		effect->to = effect->b =
			(struct effect_place){AT_REGISTER, X86_RAX, effect->a.size, 0};
	} else if ((has_one_source && (strstr(name, "xor") || strstr(name, "sub"))) ||
		   (effect->action >= ACT_SHIFT_LEFT && effect->action <= ACT_SHIFT_SIGNED &&
		    effect->b.type != AT_CONSTANT)) {
		effect->action = ACT_OTHER;
	} else if (effect->action == ACT_SCALAR &&
		   (strstr(name, "cvt") || strstr(name, "sqrt") || strstr(name, "mov"))) {
		effect->a = effect->b.type ? effect->b : effect->a;
		effect->b.type = AT_NOTHING;
	}
}

static enum stack_effect arithmetic_on_stack(const struct zydis_decoded *decoded,
					     struct effect *effect)
{
	const ZydisDecodedOperand *source = &decoded->operands[1];
	bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	effect->stack_step = is_constant ? (int32_t)source->imm.value.s : 0;
	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_SUB:
		effect->stack_step = (int32_t)(0U - (uint32_t)effect->stack_step);
		return is_constant ? STACK_MOVED : STACK_GROWN;
	case ZYDIS_MNEMONIC_ADD:
		return is_constant ? STACK_MOVED : STACK_LOADED;
	case ZYDIS_MNEMONIC_AND:
		return is_constant ? STACK_ALIGNED : STACK_LOADED;
	case ZYDIS_MNEMONIC_LEA:
		effect->stack_step = (int32_t)source->mem.disp.value;
		return source->mem.base == ZYDIS_REGISTER_RSP && !source->mem.index ? STACK_MOVED
										    : STACK_LOADED;
	default:
		return STACK_LOADED;
	}
}

static enum stack_effect stack_effect_of(const struct zydis_decoded *decoded, struct effect *effect)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	bool has_plain_pop = instruction->meta.category == ZYDIS_CATEGORY_POP &&
			     decoded->operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY;

	if (instruction->operand_count_visible &&
	    zydis_operand_gpr(&decoded->operands[0]) == X86_RSP &&
	    decoded->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		return arithmetic_on_stack(decoded, effect);
	if (instruction->meta.category == ZYDIS_CATEGORY_PUSH ||
	    instruction->meta.category == ZYDIS_CATEGORY_CALL)
		return STACK_AT_ACCESS;
	if (has_plain_pop || instruction->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
	    (instruction->mnemonic == ZYDIS_MNEMONIC_RET && !instruction->operand_count_visible)) {
		effect->stack_step = instruction->operand_width / 8;
		return STACK_AT_ACCESS;
	}
	for (const ZydisDecodedOperand *operand = decoded->operands;
	     operand < decoded->operands + instruction->operand_count; operand++)
		if (zydis_operand_gpr(operand) == X86_RSP &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			return STACK_LOADED;
	return STACK_KEPT;
}

bool effect_decode(const uint8_t *bytes, size_t size, struct effect *effect)
{
	struct zydis_decoded decoded;

	*effect = (struct effect){.base = X86_NO_GPR, .index = X86_NO_GPR};
	if (zydis_decode(bytes, size, &decoded) != X86_DECODED)
		return false;
	effect->action = action_of(&decoded.instruction);
	note_registers(&decoded, effect);
	if (effect->action != ACT_OTHER && effect->action != ACT_MOVE_STRING &&
	    effect->action != ACT_BRANCH) {
		note_places(&decoded, effect);
		correct_places(&decoded, effect);
	}
	effect->stack = stack_effect_of(&decoded, effect);
	return true;
}
