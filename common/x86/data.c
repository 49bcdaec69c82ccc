#include "common/x86/data.h"

#include "common/x86/zydis.h"

#include <glib.h>
#include <string.h>

#define PREFIX_GS 0x65
#define OPCODE_MOVS 0xa5
#define FXSAVE_TOP_AT 32

static bool is_among(unsigned number, const unsigned *list)
{
	while (*list && *list != number)
		list++;
	return *list;
}

#define IS_AMONG(number, ...) is_among(number, (const unsigned[]){__VA_ARGS__, 0})
#define M(name) ZYDIS_MNEMONIC_##name

static bool moves_general_register(ZydisMnemonic mnemonic)
{
	return IS_AMONG(mnemonic, M(MOV), M(MOVZX), M(MOVSX), M(MOVSXD), M(MOVNTI), M(PUSH), M(POP),
			M(LODSB), M(LODSW), M(LODSD), M(LODSQ), M(STOSB), M(STOSW), M(STOSD),
			M(STOSQ));
}

/* Some of these are atomic, as a copy in pieces would not be. */
static bool moves_whole_vector(ZydisMnemonic mnemonic)
{
	return IS_AMONG(mnemonic, M(MOVAPS), M(MOVAPD), M(MOVUPS), M(MOVUPD), M(MOVDQA), M(MOVDQU),
			M(LDDQU), M(MOVNTPS), M(MOVNTPD), M(MOVNTDQ), M(MOVNTDQA), M(VMOVAPS),
			M(VMOVAPD), M(VMOVUPS), M(VMOVUPD), M(VMOVDQA), M(VMOVDQU), M(VLDDQU),
			M(VMOVNTPS), M(VMOVNTPD), M(VMOVNTDQ), M(VMOVNTDQA), M(VMOVDQA32),
			M(VMOVDQA64), M(VMOVDQU8), M(VMOVDQU16), M(VMOVDQU32), M(VMOVDQU64),
			M(VMASKMOVPS), M(VMASKMOVPD), M(VPMASKMOVD), M(VPMASKMOVQ), M(MASKMOVDQU),
			M(VMASKMOVDQU));
}

/* It is the first register that is named, or the last if memory comes first. */
static ZydisRegister moved_register(const struct zydis_decoded *decoded)
{
	const ZydisDecodedOperand *operands = decoded->operands;
	unsigned named = decoded->instruction.operand_count_visible;

	return operands[operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER ? 0 : MAX(named, 2) - 1]
		.reg.value;
}

static bool find_register(const struct zydis_decoded *decoded,
			  const struct x86_instruction *instruction, unsigned size,
			  struct x86_value *value)
{
	const ZydisDecodedOperand *first = &decoded->operands[0], *second = first + 1;
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
	bool is_read = instruction->operands[0].kind == TRACERD_READ;
	bool is_rep = instruction->flags & TRACERD_INSTRUCTION_REP;
	ZydisRegister reg = moved_register(decoded);

	/* An instruction that is resumed half done would otherwise be taken for another. */
	*value = (struct x86_value){x86_based(X86_NO_GPR, 0),
				    .after = is_read || x86_is_interruptible(instruction->flags)};
	if (moves_whole_vector(mnemonic) || instruction->flags & TRACERD_INSTRUCTION_GATHER) {
		value->source = X86_SOURCE_VECTOR_WORD;
		value->reg = ZydisRegisterGetId(reg);
		value->width = size;
		value->is_legacy =
			decoded->instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
		return true;
	}
	if (mnemonic == M(LEAVE) || mnemonic == M(XLAT)) {
		value->address.base = mnemonic == M(LEAVE) ? X86_RBP : X86_RAX;
		return true;
	}
	if (!moves_general_register(mnemonic) || instruction->operand_count != 1 ||
	    (is_rep && is_read))
		return false;
	if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ||
	    (first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	     second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)) {
		value->address.displacement = decoded->instruction.raw.imm[0].value.u;
		return true;
	}
	value->address.base = zydis_gpr(reg);
	return value->address.base != X86_NO_GPR &&
	       (reg < ZYDIS_REGISTER_AH || reg > ZYDIS_REGISTER_BH);
}

/* Of its prefixes, only those that change the operation stay. The new operand needs no REX. */
static bool redirect(const struct zydis_decoded *decoded, const uint8_t *bytes,
		     struct x86_data *data)
{
	const ZydisDecodedInstruction *old = &decoded->instruction;
	unsigned at = old->raw.prefix_count, modrm = old->raw.modrm.offset;
	unsigned rest =
		modrm + 1 + !!(old->attributes & ZYDIS_ATTRIB_HAS_SIB) + old->raw.disp.size / 8;
	uint8_t copy[2 * X86_MAX_LENGTH], *out = copy;

	*out++ = PREFIX_GS;
	for (unsigned i = 0; i < at; i++)
		if (IS_AMONG(bytes[i], 0x66, 0xf2, 0xf3))
			*out++ = bytes[i];
	if (old->attributes & ZYDIS_ATTRIB_HAS_REX)
		*out++ = bytes[old->raw.rex.offset] & ~2; /* no index */
	out = mempcpy(out, bytes + at, modrm - at);
	if (old->attributes &
		    (ZYDIS_ATTRIB_HAS_VEX | ZYDIS_ATTRIB_HAS_EVEX | ZYDIS_ATTRIB_HAS_XOP) &&
	    bytes[at] != 0xc5)
		*(out - (modrm - at) + 1) |= 0x40; /* the same, inverted */
	*out++ = (bytes[modrm] & 0x38) | X86_RSP;
	*out++ = X86_RSP << 3 | X86_RBP;
	data->displacement_at = out - copy;
	out = mempcpy(mempcpy(out, &(uint32_t){0}, sizeof(uint32_t)), bytes + rest,
		      old->length - rest);
	data->length = out - copy;
	memcpy(data->bytes, copy, sizeof(data->bytes));
	return data->length <= X86_MAX_LENGTH;
}

/* A store that pops the x87 stack is staged in a form that does not. */
static bool can_store_twice(const struct zydis_decoded *decoded, unsigned size,
			    struct x86_data *data)
{
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

	if (mnemonic == M(FSTP) && size == 10) {
		*data = (struct x86_data){
			.stage_offset = FXSAVE_TOP_AT,
			.length = 9,
			.displacement_at = 5,
			.bytes = {PREFIX_GS, 0x0f, 0xae, 0x04, 0x25}}; /* fxsave */
		return true;
	}
	if (mnemonic == M(FSTP) || (mnemonic == M(FISTP) && size < 8)) {
		data->bytes[data->displacement_at - 2] &= ~0x08;
		return true;
	}
	if (decoded->instruction.meta.category == ZYDIS_CATEGORY_X87_ALU)
		return IS_AMONG(mnemonic, M(FST), M(FIST), M(FNSTCW), M(FNSTSW));
	for (unsigned i = 1; i < decoded->instruction.operand_count; i++)
		if (decoded->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			return false;
	return true;
}

static enum x86_data_method stage(const struct zydis_decoded *decoded,
				  const struct x86_instruction *instruction, unsigned size,
				  struct x86_data *data)
{
	const ZydisDecodedInstruction *old = &decoded->instruction;
	const struct x86_operand *operand = instruction->operands;
	unsigned last_piece = size % sizeof(uint64_t);

	if (!(old->attributes & ZYDIS_ATTRIB_HAS_MODRM) || old->raw.modrm.mod == 3 ||
	    instruction->special != X86_ORDINARY || old->meta.category == ZYDIS_CATEGORY_SYSTEM ||
	    last_piece & (last_piece - 1) || operand->address.address32 ||
	    (operand->form != X86_FORM_PLAIN &&
	     (operand->mask_type != X86_MASK_OPMASK || operand->size > sizeof(uint64_t))) ||
	    !redirect(decoded, instruction->bytes, data))
		return X86_DATA_UNKNOWN;
	if (instruction->operand_count == 1 && operand->kind == TRACERD_WRITE)
		return can_store_twice(decoded, size, data) ? X86_DATA_STAGED_WRITE
							    : X86_DATA_UNKNOWN;
	data->needs_alignment =
		size == 16 && old->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
		!IS_AMONG(old->mnemonic, M(PCMPESTRI), M(PCMPESTRM), M(PCMPISTRI), M(PCMPISTRM));
	if (instruction->operand_count == 1 || old->mnemonic == M(PUSH))
		return X86_DATA_STAGED_READ;
	return IS_AMONG(old->meta.category, ZYDIS_CATEGORY_BINARY, ZYDIS_CATEGORY_LOGICAL,
			ZYDIS_CATEGORY_SHIFT, ZYDIS_CATEGORY_ROTATE, ZYDIS_CATEGORY_BITBYTE,
			ZYDIS_CATEGORY_SEMAPHORE, ZYDIS_CATEGORY_DATAXFER)
		       ? X86_DATA_EXCHANGE
		       : X86_DATA_UNKNOWN;
}

static enum x86_data_method choose_method(const struct x86_instruction *instruction,
					  const struct block_operand *first, struct x86_data *data,
					  struct x86_value *value)
{
	uint64_t size = operand_data_size(first);
	struct zydis_decoded decoded;

	if (first->kind > TRACERD_WRITE || first->shape == SHAPE_RANGE || size > OPERAND_MAX_DATA ||
	    instruction->operand_count > 2 || instruction->special == X86_FAR_BRANCH ||
	    zydis_decode(instruction->bytes, instruction->length, &decoded) != X86_DECODED)
		return X86_DATA_UNKNOWN;
	if (!instruction->branch && find_register(&decoded, instruction, size, value))
		return X86_DATA_IN_REGISTER;
	*value = (struct x86_value){.source = X86_SOURCE_DATA};
	if (instruction->branch)
		return first->kind == TRACERD_READ ? X86_DATA_IN_TARGET : X86_DATA_UNKNOWN;
	if (decoded.instruction.meta.category == ZYDIS_CATEGORY_STRINGOP)
		return (decoded.instruction.opcode | 1) == OPCODE_MOVS &&
				       first->shape == SHAPE_FIXED
			       ? X86_DATA_COPIED
			       : X86_DATA_UNKNOWN;
	return stage(&decoded, instruction, size, data);
}

static void add_values(struct x86_plan *plan, struct block_operand *operand, struct x86_value value)
{
	uint8_t *end = &plan->block.instructions[plan->block.count - 1].values_end;

	operand->data = *end + 1;
	for (value.word = 0; value.word < operand_data_words(operand); value.word++)
		plan->values[(*end)++] = value;
}

bool x86_plan_add_data(struct x86_plan *plan, const struct x86_instruction *instruction,
		       unsigned room, struct x86_data *data)
{
	const struct block_instruction *last = &plan->block.instructions[plan->block.count - 1];
	struct block_operand *end = plan->block.operands + last->operands_end,
			     *first = end - instruction->operand_count;
	bool pushes_pc = x86_is_call(instruction->branch) && instruction->special == X86_ORDINARY;
	struct x86_data found = {0};
	struct x86_value value;

	*data = found;
	if (first == end)
		return true;
	found.method = choose_method(instruction, first, &found, &value);

	unsigned words = found.method ? (operand_data_size(first) + 7) / sizeof(uint64_t) : 0;

	if (last->values_end + pushes_pc + words * (1 + (found.method == X86_DATA_EXCHANGE)) > room)
		return false;
	*data = found;
	if (pushes_pc)
		add_values(plan, end - 1,
			   (struct x86_value){
				   .address = x86_based(X86_NO_GPR, last->pc + last->length)});
	if (found.method)
		add_values(plan, first, value);
	if (found.method == X86_DATA_EXCHANGE)
		add_values(plan, end - 1, value);
	if (found.method == X86_DATA_STAGED_READ || found.method == X86_DATA_COPIED)
		end[-1].data = first->data;
	return true;
}
