#include "client/symbols/names.h"

#include <setjmp.h>

#include <cmocka.h>

#define STEP "_ZN3sim6Solver4stepEid"
/* <shapes::Mesh>::relax, shapes::spread::<u64> and <shapes::Mesh as shapes::Draw>::draw */
#define RELAX "_RNvMCs1_6shapesNtCs1_6shapes4Mesh5relax"
#define SPREAD "_RINvCs1_6shapes6spreadyECs1_6shapes"
#define DRAW "_RNvXCs1_6shapesNtCs1_6shapes4MeshNtCs1_6shapes4Draw4draw"
#define PUSH "main.(*List[go.shape.struct { X int }]).Push"

static void readable(G_GNUC_UNUSED void **state)
{
	static const struct {
		enum symbol_kind kind;
		const char *raw, *expected;
	} examples[] = {
		{SYMBOL_FUNCTION, STEP, "sim::Solver::step(int, double)"},
		{SYMBOL_FUNCTION, STEP ".isra.0.cold", "sim::Solver::step(int, double)"},
		{SYMBOL_FUNCTION, "sum.constprop.0", "sum"},
		{SYMBOL_FUNCTION, "main._omp_fn.0", "main._omp_fn.0"},
		{SYMBOL_FUNCTION, "memcpy@@GLIBC_2.14", "memcpy"},
		{SYMBOL_FUNCTION, "main.part", "main.part"},
		{SYMBOL_FUNCTION, "i", "i"},
		{SYMBOL_FUNCTION, "__mesh_MOD_refine", "mesh::refine"},
		{SYMBOL_FUNCTION, "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
		{SYMBOL_FUNCTION, "_QMmeshPrefine", "mesh::refine"},
		{SYMBOL_VARIABLE, "mesh_mp_cells_", "mesh::cells"},
		{SYMBOL_FUNCTION, RELAX, "shapes::Mesh::relax"},
		{SYMBOL_FUNCTION, "main.Sum[go.shape.int]", "main.Sum[int]"},
		{SYMBOL_VARIABLE, "calls.12", "calls"},
		{SYMBOL_VARIABLE, "_ZL5total", "total"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
		g_autofree char *name = readable_name(examples[i].raw, examples[i].kind);

		assert_string_equal(name, examples[i].expected);
	}
}

static void matching(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *raw, *text;
		enum name_match expected;
	} examples[] = {
		{STEP, STEP, MATCH_WHOLE},
		{STEP, "sim::Solver::step", MATCH_WHOLE},
		{STEP, "sim::Solver::step( int,double )", MATCH_WHOLE},
		{STEP, "Solver::step", MATCH_UNQUALIFIED},
		{STEP, "step", MATCH_UNQUALIFIED},
		{STEP, "step(int)", MATCH_NONE},
		{STEP, "tep", MATCH_NONE},
		{STEP, "Solver", MATCH_NONE},
		{"_ZNK3Box4sizeEv", "Box::size()", MATCH_WHOLE},
		{"_Z3sumIdET_PS0_", "sum", MATCH_WHOLE},
		{"_Z3sumIdET_PS0_", "sum<double>", MATCH_WHOLE},
		{"_Z3sumIdET_PS0_", "sum<int>", MATCH_NONE},
		{"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back", MATCH_WHOLE},
		{"_ZN12_GLOBAL__N_14workEv", "work", MATCH_WHOLE},
		{"_Z4nameB5cxx11v", "name", MATCH_WHOLE},
		{"_ZN3BoxC2Ev", "Box::Box", MATCH_WHOLE},
		{"_ZN3BoxD2Ev", "Box::Box", MATCH_NONE},
		{"_ZN3BoxD2Ev", "~Box", MATCH_UNQUALIFIED},
		{"_ZN3BoxclEi", "Box::operator()", MATCH_WHOLE},
		{"_ZlsR3Boxi", "operator<<", MATCH_WHOLE},
		{"_Znwm", "operator new", MATCH_WHOLE},
		{"_Znam", "operator new", MATCH_NONE},
		{"_ZZ4mainENKUlvE_clEv", "main", MATCH_NONE},
		{"_ZZ4workvE5calls", "work::calls", MATCH_WHOLE},
		/* What refers to a thing is not that thing. */
		{"_ZGVZ4workvE5calls", "calls", MATCH_NONE},
		{"_ZTV3Box", "Box", MATCH_NONE},
		{"_ZThn8_N3Box4drawEv", "Box::draw", MATCH_NONE},
		{"main.(*Tree).Walk", "main.(*Tree).Walk", MATCH_WHOLE},
		{"main.(*Tree).Walk", "Walk", MATCH_UNQUALIFIED},
		{"__mesh_MOD_refine", "refine", MATCH_UNQUALIFIED},
		{"__mesh_MOD_refine", "Mesh::REFINE", MATCH_UNQUALIFIED},
		{"solve_", "solve", MATCH_UNQUALIFIED},
		{"solve_.constprop.0", "SOLVE", MATCH_UNQUALIFIED},
		{"solve_._omp_fn.0", "solve", MATCH_NONE},
		{"Solve", "solve", MATCH_NONE},
		{RELAX, "Mesh::relax", MATCH_UNQUALIFIED},
		{SPREAD, "shapes::spread", MATCH_WHOLE},
		{SPREAD, "spread::<u64>", MATCH_UNQUALIFIED},
		{SPREAD, "spread::<u32>", MATCH_NONE},
		{DRAW, "Mesh::draw", MATCH_UNQUALIFIED},
		{DRAW, "shapes::Draw::draw", MATCH_WHOLE},
		{"main.Sum[go.shape.int]", "main.Sum", MATCH_WHOLE},
		{"main.Sum[go.shape.int]", "Sum[int]", MATCH_UNQUALIFIED},
		{PUSH, "main.(*List).Push", MATCH_WHOLE},
		{PUSH, "List.Push", MATCH_UNQUALIFIED},
		{"_ZN3BoxixEi", "Box::operator[]", MATCH_WHOLE},
		{"main._omp_fn.0", "main", MATCH_NONE},
		{"sum", "", MATCH_NONE},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
		g_auto(NameQuery) query = {0};

		name_query_init(&query, examples[i].text);
		if (name_query_match(&query, examples[i].raw, SYMBOL_FUNCTION) !=
		    examples[i].expected)
			fail_msg("'%s' against %s", examples[i].text, examples[i].raw);
	}
}

static void distances(G_GNUC_UNUSED void **state)
{
	assert_int_equal(name_distance("Counter", "counter", 2), 0);
	assert_int_equal(name_distance("conuter", "counter", 2), 1);
	assert_int_equal(name_distance("cunters", "counter", 2), 2);
	assert_int_equal(name_distance("kitten", "sitting", 3), 3);
	assert_int_equal(name_distance("kitten", "sitting", 1), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(readable),
		cmocka_unit_test(matching),
		cmocka_unit_test(distances),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
