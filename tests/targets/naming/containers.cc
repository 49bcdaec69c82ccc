/* Keeps its arrays in the C++ library's containers, says "ready", and gives their account. */
#include <cstdio>
#include <memory>
#include <vector>

namespace sim
{
constexpr long cells = 3000;

struct Solver {
	virtual ~Solver() = default;
};

struct Multigrid : Solver {
	std::vector<double> correction = std::vector<double>(cells);
};

struct Domain {
	std::vector<double> m_x = std::vector<double>(cells);
	std::vector<std::vector<double>> m_levels{3, std::vector<double>(cells)};
	std::unique_ptr<double[]> m_mass{new double[cells]};
	std::unique_ptr<Solver> m_solver{new Multigrid};
};

Domain *domain;
std::shared_ptr<std::vector<double>> history;
} // namespace sim

__attribute__((noinline)) static void fill(volatile double *values, long count)
{
	for (long i = 0; i < count; i++)
		values[i] = 1;
}

static void sweep(const char *name, double *values, long count)
{
	fill(values, count);
	std::printf("object %ld %s\n", count, name);
}

static void checkpoint(const char *word)
{
	std::puts(word);
	std::fflush(stdout);
	std::getchar();
}

int main()
{
	using namespace sim;
	std::vector<double> local(cells);

	domain = new Domain;
	history = std::make_shared<std::vector<double>>(cells);
	checkpoint("ready");
	sweep("domain->m_x[]", domain->m_x.data(), cells);
	sweep("domain->m_levels[][]", domain->m_levels[2].data(), cells - 1);
	sweep("domain->m_mass[]", domain->m_mass.get(), cells - 2);
	sweep("domain->m_solver->correction[]",
	      static_cast<Multigrid &>(*domain->m_solver).correction.data(), cells - 3);
	sweep("(*history)[]", history->data(), cells - 4);
	sweep("local[] in main", local.data(), cells - 5);
	checkpoint("done");
}
