#include "client/model/history/slice.h"

#define POINTER_BYTES 8
#define NO_LEAD (-2)

struct search {
	struct slice *slice;
	int leads[X86_GPR_COUNT]; /* for each register that is followed: as slice_load.parent */
	unsigned open_loads;	  /* a bit for each whose store is still to be found */
};

static void add_load(struct search *search, uint64_t address, uint64_t number, int parent)
{
	struct slice *slice = search->slice;

	if (slice->count == SLICE_LOADS)
		return;
	search->open_loads |= 1U << slice->count;
	slice->loads[slice->count++] = (struct slice_load){address, number, .parent = parent};
}

/* One instruction, with the first read and the last write that it has made. */
struct executed {
	const struct tracerd_instruction *instruction;
	const struct tracerd_record *read, *write;
	uint64_t read_number, write_number;
};

/* What has been shorter than a pointer, or has been scaled, is an index. */
static void follow(struct search *search, struct effect_place place,
		   const struct executed *executed, int parent)
{
	if (place.size != POINTER_BYTES)
		return;
	if (place.type == AT_REGISTER && place.reg < X86_GPR_COUNT)
		search->leads[place.reg] = parent;
	else if (place.type == AT_MEMORY && executed->read)
		add_load(search, executed->read->address, executed->read_number, parent);
}

static void follow_sources(struct search *search, const struct effect *effect,
			   const struct executed *executed, int parent)
{
	bool is_sum = effect->action == ACT_ADD ||
		      (effect->action == ACT_ADDRESS && effect->constant <= 1);

	if (effect->to.size != POINTER_BYTES)
		return;
	if (is_sum || effect->action == ACT_COPY || effect->action == ACT_ADDRESS ||
	    (effect->action == ACT_AND && effect->b.type == AT_CONSTANT))
		follow(search, effect->a, executed, parent);
	if (is_sum)
		follow(search, effect->b, executed, parent);
}

/* Returns the load whose bytes it has written, or -1. */
static int close_loads(struct search *search, const struct executed *executed)
{
	const struct tracerd_record *write = executed->write;
	int exact = -1;

	for (unsigned left = write ? search->open_loads : 0; left; left &= left - 1) {
		int number = __builtin_ctz(left);
		struct slice_load *load = &search->slice->loads[number];

		if (write->address >= load->address + POINTER_BYTES ||
		    write->address + write->size <= load->address)
			continue;
		search->open_loads &= ~(1U << number);
		load->store = executed->write_number;
		exact = write->address == load->address ? number : exact;
	}
	return exact;
}

static bool has_lead(const struct search *search)
{
	for (unsigned i = 0; i < X86_GPR_COUNT; i++)
		if (search->leads[i] != NO_LEAD)
			return true;
	return false;
}

static void step_back(struct search *search, const struct executed *executed)
{
	int parent = close_loads(search, executed);
	bool is_followed = parent >= 0;
	struct effect effect;

	if (!is_followed && !has_lead(search))
		return;
	effect_decode(executed->instruction->bytes, executed->instruction->length, &effect);
	if (is_followed)
		search->slice->loads[parent].is_spill =
			effect.stack == STACK_AT_ACCESS && effect.action == ACT_COPY;
	if (effect.to.type == AT_REGISTER && effect.to.reg < X86_GPR_COUNT &&
	    search->leads[effect.to.reg] != NO_LEAD) {
		parent = search->leads[effect.to.reg];
		is_followed = true;
	}
	for (unsigned i = 0; i < X86_GPR_COUNT; i++)
		if (effect.writes & REGISTER_BIT(i) ||
		    (i == X86_RAX && executed->instruction->branch == TRACERD_BRANCH_SYSCALL))
			search->leads[i] = NO_LEAD;
	if (is_followed)
		follow_sources(search, &effect, executed, parent);
}

static void begin_at_jump(struct search *search, const struct executed *executed)
{
	struct effect effect;

	if (executed->instruction->branch == TRACERD_BRANCH_RETURN)
		follow(search, (struct effect_place){AT_MEMORY, .size = POINTER_BYTES}, executed,
		       -1);
	else if (effect_decode(executed->instruction->bytes, executed->instruction->length,
			       &effect) &&
		 effect.action == ACT_JUMP)
		follow(search, effect.a, executed, -1);
}

static void begin_at_fault(struct search *search, const struct effect *fault)
{
	if (fault->action == ACT_JUMP && fault->a.type == AT_REGISTER)
		search->leads[fault->a.reg] = -1;
	for (unsigned i = 0; i < X86_GPR_COUNT; i++)
		if ((i == fault->base || i == fault->index) && i != X86_RSP)
			search->leads[i] = -1;
}

/* Takes its accesses off the end. */
static struct executed take_back(struct last_records *last,
				 const struct tracerd_instruction *instruction)
{
	struct executed executed = {.instruction = instruction};

	for (const struct tracerd_record *access;
	     record_is_access(access = &last->records[last->count - 1]) &&
	     access->instruction == instruction;
	     last->count--) {
		if (access->kind == TRACERD_READ) {
			executed.read = access;
			executed.read_number = last->accesses;
		} else if (access->kind == TRACERD_WRITE && !executed.write) {
			executed.write = access;
			executed.write_number = last->accesses;
		}
		last->accesses -= record_is_read_or_write(access);
	}
	return executed;
}

void slice_find(struct slice *slice, struct last_records last, const struct effect *fault,
		bool is_return, uint64_t sp)
{
	struct search search = {.slice = slice};
	bool has_begun = fault;

	slice->count = 0;
	for (unsigned i = 0; i < X86_GPR_COUNT; i++)
		search.leads[i] = NO_LEAD;
	if (is_return)
		add_load(&search, sp, last.accesses + 1, -1);
	else if (fault)
		begin_at_fault(&search, fault);
	while (last.count && last.records->kind != TRACERD_INSTR) {
		last.records++;
		last.count--;
	}
	for (; last.count && (!has_begun || search.open_loads || has_lead(&search)); last.count--) {
		size_t at = last.count - 1;

		while (last.records[at].kind != TRACERD_INSTR)
			at--;

		const struct executed executed = take_back(&last, last.records[at].instruction);

		(has_begun ? step_back : begin_at_jump)(&search, &executed);
		has_begun = true;
	}
}
