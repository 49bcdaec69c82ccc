/* Records as perf_event_open(2) lays them out, above all those that only a PMU makes. */
#include "tests/unit/support.h"

#include "daemon/worker/engines/perf/ring.h"
#include "daemon/worker/engines/x86/sample/precise.h"

#include <asm/perf_regs.h>

#define FIELDS (SAMPLE_BASIC_FIELDS | SAMPLE_PRECISE_FIELDS)
#define PAGE 4096
#define PC 0x401000
#define ADDRESS 0x7f0000001234
#define LOAD_FROM_L3 (PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L3))

struct precise_record {
	struct perf_event_header header;
	uint64_t ip, time, addr, id;
	uint32_t cpu, reserved;
	uint64_t abi, regs[19];
	uint64_t size;
	char data[32];
	uint64_t dyn_size, weight, data_src;
};

/* Each register holds 100 plus its number in asm/perf_regs.h, which gives ss privilege level 3. */
static struct precise_record load_record(void)
{
	struct precise_record record = {
		.header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP,
			   sizeof(record)},
		.ip = PC,
		.time = 5000,
		.addr = ADDRESS,
		.id = 7,
		.cpu = 27,
		.abi = PERF_SAMPLE_REGS_ABI_64,
		.size = sizeof(record.data),
		.data = "the top of the stack",
		.dyn_size = 24,
		.weight = 312,
		.data_src = LOAD_FROM_L3,
	};

	for (unsigned number = 0, count = 0; number < PERF_REG_X86_64_MAX; number++)
		if (SAMPLE_REGISTERS >> number & 1)
			record.regs[count++] = 100 + number;
	return record;
}

static bool parses(const struct precise_record *record)
{
	struct perf_sample sample;

	return record_parse_sample(&record->header, FIELDS, &sample);
}

TEST(every_field_is_found)
{
	struct precise_record record = load_record();
	struct perf_sample sample;

	assert_true(record_parse_sample(&record.header, FIELDS, &sample));
	assert_int_equal(record_time(&record.header, FIELDS), 5000);
	assert_true(sample.is_exact && sample.pc == PC && sample.address == ADDRESS);
	assert_true(sample.id == 7 && sample.time_ns == 5000 && sample.cpu == 27);
	assert_true(sample.latency == 312 && sample.source == LOAD_FROM_L3);
	assert_true(sample.stack == (uint8_t *)record.data && sample.stack_size == 24);
	assert_int_equal(sample.regs.rcx, 100 + PERF_REG_X86_CX);
	assert_int_equal(sample.regs.rsp, 100 + PERF_REG_X86_SP);
	assert_int_equal(sample.regs.rip, 100 + PERF_REG_X86_IP);
	assert_int_equal(sample.regs.eflags, 100 + PERF_REG_X86_FLAGS);
	assert_int_equal(sample.regs.r15, 100 + PERF_REG_X86_R15);
}

TEST(nothing_of_the_kernel_gets_through)
{
	struct precise_record records[] = {load_record(), load_record(), load_record()};

	records[0].ip = 0xffffffff81000000;
	records[1].addr = 0xffff888000000000;
	records[2].header.misc = PERF_RECORD_MISC_KERNEL;
	for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
		assert_false(parses(&records[i]));
}

static uint64_t *register_in(struct precise_record *record, unsigned number)
{
	assert_true(SAMPLE_REGISTERS >> number & 1);
	return &record->regs[__builtin_popcountll(SAMPLE_REGISTERS & ((1U << number) - 1))];
}

/* Its ip, address and mode are all the user's. An interrupt leaves ss null, and syscall 0x18. */
TEST(a_precise_sample_that_skids_into_the_kernel_is_refused)
{
	static const struct {
		uint64_t ss, sp;
		bool is_users;
	} cases[] = {
		{0x2b, 0x7ffc00001000, true},	{0x18, 0xffffc90000004000, false},
		{0, 0xffffc90000004000, false}, {0x18, 0x7ffc00001000, false},
		{0x18, 0x10a3c000, false},	{0x2b, 0xffffc90000004000, false},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct precise_record record = load_record();

		*register_in(&record, PERF_REG_X86_SS) = cases[i].ss;
		*register_in(&record, PERF_REG_X86_SP) = cases[i].sp;
		assert_int_equal(parses(&record), cases[i].is_users);
	}
}

TEST(a_short_record_is_refused)
{
	struct precise_record record = load_record();

	while (record.header.size > sizeof(record.header)) {
		record.header.size -= sizeof(uint64_t);
		assert_false(parses(&record));
	}
	record = load_record();
	record.size = UINT64_MAX;
	assert_false(parses(&record));
}

/* The size of the access, negated for a write; 0 if there is none. */
static int64_t access_of(struct precise_record record, const char *bytes, uint64_t source)
{
	static const struct pmu_event ibs = {.operations = PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE};
	struct x86_instruction instruction;
	struct perf_sample sample;
	struct observed observed;

	record.data_src = source;
	assert_true(record_parse_sample(&record.header, FIELDS, &sample));
	assert_int_equal(x86_decode((const uint8_t *)bytes, strlen(bytes), PC, &instruction),
			 X86_DECODED);
	if (!precise_access(&ibs, &sample, &instruction, &observed))
		return 0;
	assert_true(observed.count == 1 && observed.accesses[0].address == ADDRESS);
	return (int64_t)observed.accesses[0].size *
	       (observed.accesses[0].kind == TRACERD_WRITE ? -1 : 1);
}

TEST(the_instruction_gives_the_size_and_the_pmu_the_rest)
{
	static const char load[] = "\x48\x8b\x07", add[] = "\x01\x07", move[] = "\x48\x89\xc7",
			  gather[] = "\xc4\xe2\x6d\x90\x04\x8f", masked[] = "\xc4\xe2\x6d\x8e\x07";
	struct precise_record record = load_record();

	assert_int_equal(access_of(record, load, LOAD_FROM_L3), 8);
	assert_int_equal(access_of(record, add, LOAD_FROM_L3), 4);
	assert_int_equal(access_of(record, add, PERF_MEM_S(OP, STORE)), -4);
	assert_int_equal(access_of(record, gather, LOAD_FROM_L3), 4);

	assert_int_equal(access_of(record, load, PERF_MEM_S(OP, STORE)), 0);
	assert_int_equal(access_of(record, load, PERF_MEM_S(OP, NA)), 0);
	assert_int_equal(access_of(record, move, LOAD_FROM_L3), 0);
	assert_int_equal(access_of(record, masked, PERF_MEM_S(OP, STORE)), 0);
	assert_int_equal(access_of(record, "\xdb\x2f" /* fldt */, LOAD_FROM_L3), 0);
	assert_int_equal(access_of(record, "\x0f\xae\x07" /* fxsave */, PERF_MEM_S(OP, STORE)), 0);
	record.header.misc = PERF_RECORD_MISC_USER;
	assert_int_equal(access_of(record, load, LOAD_FROM_L3), 0);
	record = load_record();
	record.addr = 0;
	assert_int_equal(access_of(record, load, LOAD_FROM_L3), 0);
}

TEST(a_record_is_whole_wherever_the_ring_wraps)
{
	static union {
		struct perf_event_mmap_page page;
		uint8_t bytes[2 * PAGE];
	} memory;
	static union record_buffer buffer;
	struct perf_ring ring = {&memory.page, PAGE, 0};
	struct precise_record record = load_record();

	for (uint64_t start = 5 * PAGE - sizeof(record); start <= 5 * PAGE; start += 8) {
		for (size_t i = 0; i < sizeof(record); i++)
			memory.bytes[PAGE + (start + i) % PAGE] = ((uint8_t *)&record)[i];
		ring.tail = start;
		assert_memory_equal(perf_ring_record(&ring, start, &buffer), &record,
				    sizeof(record));
		perf_ring_advance(&ring);
		assert_int_equal(memory.page.data_tail, start + sizeof(record));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_is_found),
		cmocka_unit_test(nothing_of_the_kernel_gets_through),
		cmocka_unit_test(a_precise_sample_that_skids_into_the_kernel_is_refused),
		cmocka_unit_test(a_short_record_is_refused),
		cmocka_unit_test(the_instruction_gives_the_size_and_the_pmu_the_rest),
		cmocka_unit_test(a_record_is_whole_wherever_the_ring_wraps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
