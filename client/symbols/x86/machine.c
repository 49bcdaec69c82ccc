#include "client/symbols/x86/machine.h"

#include "client/symbols/x86/locations.h"

#define WORD_BYTES 8
#define DWARF_RBP 6
/* rax, rdx, rcx, rsi, rdi and r8 to r11. */
#define DESTROYED_BY_CALLS 0x0f37

struct slot {
	uint64_t key;
	struct value value;
};

static const uint8_t argument_registers[ARGUMENT_REGISTERS] = {5, 4, 1, 2, 8, 9};

/* Keeps the order of offsets, and the two kinds of frame apart. */
static uint64_t key_of(struct value address)
{
	return (UINT64_C(1) << 60) * (1 + address.kind) + address.offset;
}

void state_init(struct machine_state *state, bool is_entry)
{
	for (size_t i = 0; i < FRAME_REGISTERS; i++)
		state->registers[i] = UNKNOWN_VALUE;
	state->slots = g_array_new(false, false, sizeof(struct slot));
	for (size_t i = 0; is_entry && i < ARGUMENT_REGISTERS; i++)
		state->registers[argument_registers[i]].argument = i + 1;
	if (is_entry)
		state->registers[DWARF_RSP] =
			(struct value){.offset = -WORD_BYTES, .kind = VALUE_FRAME};
}

void state_clear(struct machine_state *state)
{
	g_clear_pointer(&state->slots, g_array_unref);
}

void state_copy(struct machine_state *to, const struct machine_state *from)
{
	state_clear(to);
	*to = *from;
	to->slots = g_array_copy(from->slots);
}

static struct slot *slot_at(const struct machine_state *state, uint64_t key)
{
	size_t count = count_up_to(state->slots, key);
	struct slot *slot = count ? &g_array_index(state->slots, struct slot, count - 1) : NULL;

	return slot && slot->key == key ? slot : NULL;
}

static bool merge_into(struct value *into, struct value from)
{
	struct value before = *into;

	*into = value_merge(before, from);
	return !values_are_equal(before, *into);
}

bool state_merge(struct machine_state *into, const struct machine_state *from)
{
	bool has_changed = false;

	/* They differ only after a call that does not return, with something else behind it. */
	for (size_t i = 0; i < FRAME_REGISTERS; i++)
		if (i != DWARF_RSP)
			has_changed |= merge_into(&into->registers[i], from->registers[i]);
	/* A word that one way has not written is not read after that way. */
	FOR_EACH (const struct slot, slot, from->slots) {
		struct slot *own = slot_at(into, slot->key);

		if (!own)
			g_array_insert_val(into->slots, count_up_to(into->slots, slot->key), *slot);
		has_changed |= !own || merge_into(&own->value, slot->value);
	}
	return has_changed;
}

struct value machine_argument(const struct machine *machine, unsigned number)
{
	return machine->state.registers[argument_registers[number - 1]];
}

/* Its DWARF number, or -1 if it is not part of a general register. */
static int number_of(ZydisRegister name)
{
	static const int8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
	unsigned index = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
			 ZYDIS_REGISTER_RAX;

	return index < G_N_ELEMENTS(numbers) ? numbers[index] : -1;
}

static struct value sized(struct value value, unsigned bits)
{
	return bits == 64 ? value : bits == 32 ? value_narrow(value) : UNKNOWN_VALUE;
}

static struct value register_value(const struct machine *machine, ZydisRegister name)
{
	if (name == ZYDIS_REGISTER_NONE)
		return CONSTANT_VALUE(0);
	return number_of(name) < 0 ? UNKNOWN_VALUE
				   : sized(machine->state.registers[number_of(name)],
					   ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name));
}

static struct value constant(const struct machine *machine, uint64_t number)
{
	bool is_address = machine->is_fixed && number >= machine->module->start &&
			  number < machine->module->end;

	return (struct value){.offset = (int64_t)number,
			      .kind = is_address ? VALUE_GLOBAL : VALUE_NUMBER};
}

struct value machine_address(const struct machine *machine,
			     const struct machine_instruction *instruction,
			     const ZydisDecodedOperand *operand)
{
	const ZydisDecodedOperandMem *memory = &operand->mem;
	uint64_t next = instruction->pc + instruction->decoded.length;

	if (memory->base == ZYDIS_REGISTER_RIP)
		return (struct value){.offset = (int64_t)(next + memory->disp.value),
				      .kind = VALUE_GLOBAL};

	struct value base = register_value(machine, memory->base);
	struct value index = register_value(machine, memory->index);
	struct value sum =
		memory->base == memory->index
			? value_multiply(base, CONSTANT_VALUE(1 + memory->scale))
			: value_add(base,
				    memory->scale > 1
					    ? value_multiply(index, CONSTANT_VALUE(memory->scale))
					    : index);

	sum = value_add(sum, constant(machine, memory->disp.value));
	if (memory->segment == ZYDIS_REGISTER_FS)
		return value_add(sum, (struct value){.kind = VALUE_THREAD});
	return sum;
}

static struct value declare(struct machine *machine, struct value value,
			    const struct pointee *pointee, int64_t offset)
{
	if (!pointee)
		return value;
	if (value.is_sought && machine->found && !offset)
		machine->found(machine, pointee, UNKNOWN_VALUE, value.offset);
	return value_declare(value, pointee, offset);
}

void machine_declare(struct machine *machine, const struct placement *placement)
{
	struct value *value = &machine->state.registers[placement->base];
	const struct pointee *pointee =
		placement->kind == PLACE_VALUE
			? location_follow(
				  location_in(placement->variable, (int64_t)placement->piece, 0))
			: placement->variable;

	*value = declare(machine, *value, pointee, -placement->offset);
}

static struct value load(struct machine *machine, struct value address, unsigned bits)
{
	const struct slot *slot = value_is_in_frame(address) && !address.stride
					  ? slot_at(&machine->state, key_of(address))
					  : NULL;
	struct value value = slot ? slot->value : UNKNOWN_VALUE;

	if (bits != 64)
		return sized(value, bits);
	if (address.kind == VALUE_THREAD && !address.offset && !address.stride)
		return address;

	uint64_t target = address.kind == VALUE_GLOBAL && !address.stride
				  ? image_slot_target(machine->module->image, address.offset)
				  : 0;

	if (target)
		return (struct value){.offset = (int64_t)target, .kind = VALUE_GLOBAL};
	return declare(machine, value,
		       variable_pointed_from(machine, address)
			       ?: location_follow(location_of(machine, address, !machine->found)),
		       0);
}

void machine_store(struct machine *machine, struct value address, size_t size, struct value value)
{
	GArray *slots = machine->state.slots;
	uint64_t key = key_of(address);

	if (value.is_sought && machine->found && size == WORD_BYTES) {
		struct location location = location_of(machine, address, false);

		if (!location.part.type || location.part.type->role != POINTER_INTO_LIST)
			machine->found(machine, location_follow(location), address, value.offset);
	}
	if (!value_is_in_frame(address) || address.stride)
		return;
	for (size_t i = count_up_to(slots, key + size - 1);
	     i-- > 0 && g_array_index(slots, struct slot, i).key + sizeof(uint32_t) > key;)
		g_array_index(slots, struct slot, i).value = UNKNOWN_VALUE;
	if (slot_at(&machine->state, key))
		slot_at(&machine->state, key)->value = value;
	else if (size == WORD_BYTES || size == sizeof(uint32_t))
		g_array_insert_val(slots, count_up_to(slots, key), ((struct slot){key, value}));
}

static struct value read_operand(struct machine *machine,
				 const struct machine_instruction *instruction, unsigned index)
{
	const ZydisDecodedOperand *operand = &instruction->operands[index];

	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return constant(machine, operand->imm.value.u);
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return register_value(machine, operand->reg.value);
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY
		       ? load(machine, machine_address(machine, instruction, operand),
			      operand->size)
		       : UNKNOWN_VALUE;
}

static void write_operand(struct machine *machine, const struct machine_instruction *instruction,
			  unsigned index, struct value value)
{
	const ZydisDecodedOperand *operand = &instruction->operands[index];

	if (value.kind != VALUE_GLOBAL || !machine->is_fixed)
		value = sized(value, operand->size);
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		machine_store(machine, machine_address(machine, instruction, operand),
			      MAX(operand->size / 8, 1), value);
	else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && number_of(operand->reg.value) >= 0)
		machine->state.registers[number_of(operand->reg.value)] = value;
}

static bool has_one_register_twice(const struct machine_instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;

	return operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[0].reg.value == operands[1].reg.value;
}

static struct value masked(const struct machine_instruction *instruction, struct value value,
			   struct value mask)
{
	if (instruction->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    instruction->operands[0].reg.value == ZYDIS_REGISTER_RSP)
		return (struct value){.kind = VALUE_ALIGNED_FRAME};
	return mask.kind == VALUE_NUMBER && !mask.stride ? value_mask(value, mask.offset)
							 : UNKNOWN_VALUE;
}

/* False unless it is one of those that compute addresses, and that write only their first operand.
 */
static bool compute(struct machine *machine, const struct machine_instruction *instruction,
		    struct value *result)
{
#define OPERAND(index) read_operand(machine, instruction, index)
	unsigned count = instruction->decoded.operand_count_visible;
	struct value shift;

	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_CDQE:
		*result = OPERAND(1);
		return true;
	case ZYDIS_MNEMONIC_LEA:
		*result = machine_address(machine, instruction, &instruction->operands[1]);
		return true;
	case ZYDIS_MNEMONIC_ADD:
		*result = has_one_register_twice(instruction)
				  ? value_multiply(OPERAND(0), CONSTANT_VALUE(2))
				  : value_add(OPERAND(0), OPERAND(1));
		return true;
	case ZYDIS_MNEMONIC_SUB:
		*result = value_subtract(OPERAND(0), OPERAND(1));
		return true;
	case ZYDIS_MNEMONIC_NEG:
		*result = value_subtract(CONSTANT_VALUE(0), OPERAND(0));
		return true;
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		*result = value_add(
			OPERAND(0),
			CONSTANT_VALUE(instruction->decoded.mnemonic == ZYDIS_MNEMONIC_INC ? 1
											   : -1));
		return true;
	case ZYDIS_MNEMONIC_IMUL:
		if (count > 1)
			*result = value_multiply(OPERAND(count - 2), OPERAND(count - 1));
		return count > 1;
	case ZYDIS_MNEMONIC_SHL:
		shift = OPERAND(1);
		*result = shift.stride ? UNKNOWN_VALUE
				       : value_multiply(OPERAND(0),
							CONSTANT_VALUE(UINT64_C(1)
								       << (shift.offset & 63)));
		return true;
	case ZYDIS_MNEMONIC_AND:
		*result = masked(instruction, OPERAND(0), OPERAND(1));
		return true;
	case ZYDIS_MNEMONIC_XOR:
		*result = has_one_register_twice(instruction) ? CONSTANT_VALUE(0) : UNKNOWN_VALUE;
		return true;
	default:
		if (instruction->decoded.meta.category == ZYDIS_CATEGORY_CMOV)
			*result = value_merge(OPERAND(0), OPERAND(1));
		return instruction->decoded.meta.category == ZYDIS_CATEGORY_CMOV;
	}
#undef OPERAND
}

uint64_t machine_callee(const struct machine_instruction *instruction)
{
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL &&
			       instruction->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
		       ? instruction->pc + instruction->decoded.length +
				 instruction->operands[0].imm.value.u
		       : 0;
}

/* A register that is stored in a pointer of the source's is that pointer from now on. */
static void learn_from_store(struct machine *machine, const struct machine_instruction *instruction)
{
	const ZydisDecodedOperand *to = &instruction->operands[0],
				  *from = &instruction->operands[1];

	if (instruction->decoded.mnemonic != ZYDIS_MNEMONIC_MOV ||
	    to->type != ZYDIS_OPERAND_TYPE_MEMORY || to->size != 64 ||
	    from->type != ZYDIS_OPERAND_TYPE_REGISTER || number_of(from->reg.value) < 0)
		return;

	struct value *value = &machine->state.registers[number_of(from->reg.value)];
	bool is_nameless = value->kind == VALUE_POINTER
				   ? !value->pointee->path
				   : value->kind == VALUE_NUMBER && value->stride;
	const struct pointee *pointee =
		is_nameless ? location_follow(location_of(machine,
							  machine_address(machine, instruction, to),
							  !machine->found))
			    : NULL;

	if (pointee)
		*value = value_declare(*value, pointee, 0);
}

/* False unless it is one of those that use the stack. */
static bool move_stack(struct machine *machine, const struct machine_instruction *instruction)
{
	struct value *registers = machine->state.registers, *sp = &registers[DWARF_RSP], value;

	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		value = read_operand(machine, instruction, 0);
		*sp = value_add(*sp, CONSTANT_VALUE(-WORD_BYTES));
		machine_store(machine, *sp, WORD_BYTES, value);
		return true;
	case ZYDIS_MNEMONIC_POP:
		value = load(machine, *sp, 64);
		*sp = value_add(*sp, CONSTANT_VALUE(WORD_BYTES));
		write_operand(machine, instruction, 0, value);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		*sp = value_add(registers[DWARF_RBP], CONSTANT_VALUE(WORD_BYTES));
		registers[DWARF_RBP] = UNKNOWN_VALUE;
		return true;
	case ZYDIS_MNEMONIC_CALL:
		for (size_t i = 0; i < FRAME_REGISTERS; i++)
			if (DESTROYED_BY_CALLS >> i & 1)
				registers[i] = UNKNOWN_VALUE;
		if (machine_callee(instruction))
			registers[DWARF_RAX] =
				declare(machine, UNKNOWN_VALUE,
					result_of(machine->module, machine_callee(instruction)), 0);
		return true;
	default:
		return false;
	}
}

void machine_run(struct machine *machine, const struct machine_instruction *instruction)
{
	struct value result;

	if (compute(machine, instruction, &result)) {
		write_operand(machine, instruction, 0, result);
		learn_from_store(machine, instruction);
	} else if (!move_stack(machine, instruction)) {
		for (unsigned i = 0; i < instruction->decoded.operand_count; i++)
			if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				write_operand(machine, instruction, i, UNKNOWN_VALUE);
	}
	/* alloca() has moved it by an unknown amount. */
	if (machine->state.registers[DWARF_RSP].stride)
		machine->state.registers[DWARF_RSP] = UNKNOWN_VALUE;
}
