#include "client/symbols/x86/readings.h"

#include "client/symbols/index.h"
#include "client/symbols/x86/flow.h"
#include "client/symbols/x86/locations.h"

/* A wrapper may put a header of its own before what it hands out. */
#define LARGEST_HEADER 64
#define MOST_MERIT 5

struct operand_flow {
	struct flow flow; /* first */
	GHashTable *readings;
};

/* The arguments, from 1, through which each writes and reads. */
static const struct {
	const char *names;
	uint8_t written, read, also_read;
} routines[] = {
	{" memcpy memmove mempcpy strcpy stpcpy strncpy __memcpy_chk __memmove_chk ", 1, 2, 2},
	{" memset __memset_chk ", 1, 0, 0},
	{" strlen strnlen strchr strrchr strchrnul memchr memrchr ", 0, 1, 1},
	{" memcmp bcmp __memcmpeq strcmp strncmp strcasecmp strncasecmp ", 0, 1, 2},
};

static void add_reading(struct flow *flow, enum operand_role role, struct value address,
			struct operand_reading reading)
{
	const struct pointee *pointee = reading.pointee;

	reading.is_in_frame = value_is_in_frame(address);
	reading.is_thread_local = address.kind == VALUE_THREAD;
	if (reading.is_thread_local ||
	    (pointee && address.kind != VALUE_GLOBAL && (pointee->path || pointee->type->size)))
		g_hash_table_insert(((struct operand_flow *)flow)->readings,
				    KEY(flow->machine.pc * OPERAND_ROLES + role),
				    g_memdup2(&reading, sizeof(reading)));
}

/* Of two that it may be, only a type that they share is certain. */
static void read_argument(struct flow *flow, enum operand_role role, unsigned one, unsigned other)
{
	struct value address = machine_argument(&flow->machine, one);
	struct location location = location_of(&flow->machine, address, true);
	struct location second =
		location_of(&flow->machine, machine_argument(&flow->machine, other), true);
	bool is_in_array = location.part.type && location.part.stride;

	if (!location.pointee || !second.pointee ||
	    !types_are_same(location.pointee->type, second.pointee->type))
		return;
	if (location.pointee == second.pointee)
		add_reading(flow, role, address,
			    (struct operand_reading){
				    location.pointee,
				    is_in_array && one == other ? location.part.suffix : "",
				    location.is_many, .is_only_access = true});
	else
		add_reading(flow, role, UNKNOWN_VALUE,
			    (struct operand_reading){pointee_of_type(location.pointee->type), "",
						     location.is_many, .is_only_access = true});
}

static void read_call(struct flow *flow, uint64_t callee)
{
	struct module *module = flow->machine.module;
	struct symbol function;

	if (!module_function_at(module, module->bias + callee, &function) ||
	    !g_str_has_suffix(function.name, "@plt"))
		return;

	g_autofree char *word =
		g_strdup_printf(" %.*s ", (int)strcspn(function.name, "@"), function.name);

	for (size_t i = 0; i < G_N_ELEMENTS(routines); i++) {
		if (routines[i].written && strstr(routines[i].names, word))
			read_argument(flow, OPERAND_WRITTEN_BY_CALLEE, routines[i].written,
				      routines[i].written);
		if (routines[i].read && strstr(routines[i].names, word))
			read_argument(flow, OPERAND_READ_BY_CALLEE, routines[i].read,
				      routines[i].also_read);
	}
}

static void read_operand(struct flow *flow, const struct machine_instruction *instruction)
{
	const ZydisDecodedOperand *found = NULL;
	unsigned accesses = 0;

	FOR_EACH_ITEM (const ZydisDecodedOperand, operand, instruction->operands,
		       instruction->decoded.operand_count) {
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
			continue;
		accesses++;
		if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
			found = operand;
	}
	if (machine_callee(instruction))
		read_call(flow, machine_callee(instruction));
	if (!found)
		return;

	struct value address = machine_address(&flow->machine, instruction, found);
	struct location location = location_of(&flow->machine, address, true);

	add_reading(flow, OPERAND_OWN, address,
		    (struct operand_reading){location.pointee,
					     location.part.type ? location.part.suffix : "",
					     location.is_many, .is_only_access = accesses == 1});
}

const struct operand_reading *module_read_operand(struct module *module, uint64_t pc,
						  enum operand_role role)
{
	uint64_t address = pc - module_bias(module);

	if (!module || !image_function_at(module->image, address))
		return NULL;

	const struct routine *routine = routine_at(module, address);
	GHashTable *by_routine =
		image_part(module->image, G_STRFUNC)
			?: image_set_part(module->image, G_STRFUNC,
					  g_hash_table_new_full(NULL, NULL, NULL,
								(GDestroyNotify)g_hash_table_unref),
					  g_hash_table_unref);
	struct operand_flow own = {{{module, .routine = routine}, .visit = read_operand},
				   g_hash_table_lookup(by_routine, routine)};

	if (!own.readings) {
		own.readings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		g_hash_table_insert(by_routine, (void *)routine, own.readings);
		flow_through(&own.flow);
	}
	return g_hash_table_lookup(own.readings, KEY(address * OPERAND_ROLES + role));
}

struct block_flow {
	struct flow flow; /* first */
	uint64_t return_pc;
	struct handover given;
	struct block_reading reading;
	int merit;
};

/* A member or a global outlasts a variable, and any name is better than a type. */
static int merit_of(const struct pointee *to, struct value address)
{
	bool is_variable = to->function && to->parent && to->parent->is_direct &&
			   !to->parent->parent &&
			   (to->parent->type->kind == TYPE_POINTER || !value_is_in_frame(address));

	if (!to->path)
		return type_is_vague(to->type) ? 0 : 1;
	return (is_variable ? 2 : 4) + !type_is_vague(to->type);
}

static void note_destination(struct machine *machine, const struct pointee *to,
			     struct value address, int64_t offset)
{
	struct block_flow *own = (struct block_flow *)machine;

	if (!own->flow.is_settled || (uint64_t)offset > LARGEST_HEADER)
		return;
	if (address.argument && !offset && !own->reading.onward.happens)
		own->reading.onward = (struct handover){true, address.argument, address.offset};

	int merit = to ? merit_of(to, address) : 0;

	/* A pointer to the block's very start comes before all others. */
	if (merit && !offset)
		merit += MOST_MERIT;
	if (merit > own->merit) {
		own->merit = merit;
		own->reading.pointee = to;
		own->reading.is_shifted = offset;
	}
}

static void note_return(struct flow *flow, const struct machine_instruction *instruction)
{
	struct block_flow *own = (struct block_flow *)flow;
	struct value result = flow->machine.state.registers[DWARF_RAX];

	if (instruction->decoded.meta.category == ZYDIS_CATEGORY_RET && result.is_sought &&
	    (uint64_t)result.offset <= LARGEST_HEADER && flow->machine.routine->may_return) {
		own->reading.onward = (struct handover){.happens = true};
		own->reading.is_shifted |= result.offset != 0;
	}
}

static void run_with_block(struct flow *flow, const struct machine_instruction *instruction)
{
	const struct block_flow *own = (const struct block_flow *)flow;
	const struct value block = {.stride = 1, .is_sought = true};
	struct machine *machine = &flow->machine;
	bool gives_block = instruction->pc + instruction->decoded.length == own->return_pc;

	if (gives_block && own->given.argument)
		machine_store(machine,
			      value_add(machine_argument(machine, own->given.argument),
					CONSTANT_VALUE(own->given.offset)),
			      sizeof(uint64_t), block);
	machine_run(machine, instruction);
	if (gives_block && !own->given.argument)
		machine->state.registers[DWARF_RAX] = block;
}

struct block_reading module_follow_block(struct module *module, uint64_t return_pc,
					 struct handover given)
{
	uint64_t address = return_pc - module_bias(module);
	struct block_flow own = {{{module, module ? routine_at(module, address - 1) : NULL,
				   .found = note_destination},
				  note_return,
				  .run = run_with_block},
				 address,
				 .given = given};

	if (own.flow.machine.routine)
		flow_through(&own.flow);
	return own.reading;
}
