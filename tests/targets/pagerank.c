/*
 * pagerank VERTICES ROUNDS: OpenMP PageRank on a random graph, with a masked AVX2 gather in its
 * inner loop. With 0 rounds it runs until stdin closes. It checks its results without the gather.
 */
#include "target.h"

#include <immintrin.h>
#include <math.h>
#include <poll.h>

#define DAMPING 0.85
#define MAX_DEGREE 30

struct graph {
	int64_t vertices;
	int64_t *first_edge, *sources; /* the edges into each vertex */
	double *out_degree;
};

static void *allocate(size_t count)
{
	return map_pages(count * 8 / PAGE + 1, PROT_READ | PROT_WRITE);
}

static int64_t random_below(int64_t limit)
{
	static uint64_t state;

	state = state * 6364136223846793005UL + 1442695040888963407UL;
	return (state >> 33) % limit;
}

static struct graph random_graph(int64_t vertices)
{
	struct graph graph = {vertices, allocate(vertices + 1), allocate(vertices * MAX_DEGREE + 4),
			      allocate(vertices)};
	int64_t edges = 0;

	for (int64_t vertex = 0; vertex < vertices; vertex++) {
		for (int64_t left = 1 + random_below(MAX_DEGREE); left > 0; left--) {
			graph.sources[edges] = random_below(vertices);
			graph.out_degree[graph.sources[edges++]]++;
		}
		graph.first_edge[vertex + 1] = edges;
	}
	return graph;
}

static double gather_sum(const double *shares, const int64_t *sources, int64_t count)
{
	__m256d sum = _mm256_setzero_pd();

	for (int64_t i = 0; i < count; i += 4) {
		__m256i mask = _mm256_cmpgt_epi64(_mm256_set1_epi64x(count - i),
						  _mm256_setr_epi64x(0, 1, 2, 3));
		__m256d lanes = _mm256_setzero_pd();

		__asm__("mov %[base], %%r15; vmovdqu %[indices], %%ymm6\n"
			"vgatherqpd %[mask], (%%r15,%%ymm6,8), %[lanes]"
			: [lanes] "+&x"(lanes), [mask] "+&x"(mask)
			: [base] "r"(shares), [indices] "m"(*(const __m256i_u *)(sources + i))
			: "r15", "xmm6", "memory");
		sum += lanes;
	}
	return sum[0] + sum[1] + sum[2] + sum[3];
}

static void rank_once(const struct graph *graph, double *ranks, double *shares)
{
#pragma omp parallel for
	for (int64_t vertex = 0; vertex < graph->vertices; vertex++)
		shares[vertex] =
			graph->out_degree[vertex] ? ranks[vertex] / graph->out_degree[vertex] : 0;
#pragma omp parallel for
	for (int64_t vertex = 0; vertex < graph->vertices; vertex++) {
		const int64_t *edge = graph->first_edge + vertex;

		ranks[vertex] =
			1 - DAMPING +
			DAMPING * gather_sum(shares, graph->sources + edge[0], edge[1] - edge[0]);
	}
}

static void check_vertex(const struct graph *graph, const double *ranks, const double *shares,
			 int64_t vertex)
{
	double sum = 0;

	for (int64_t edge = graph->first_edge[vertex]; edge < graph->first_edge[vertex + 1]; edge++)
		sum += shares[graph->sources[edge]];
	CHECK(fabs(1 - DAMPING + DAMPING * sum - ranks[vertex]) < 1e-9);
}

static bool stdin_closed(void)
{
	return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3 && __builtin_cpu_supports("avx2"));

	struct graph graph = random_graph(atol(argv[1]));
	long rounds = atol(argv[2]);
	double *ranks = allocate(graph.vertices), *shares = allocate(graph.vertices), total = 0;

	for (long round = 0; rounds ? round < rounds : !stdin_closed(); round++) {
		rank_once(&graph, ranks, shares);
		check_vertex(&graph, ranks, shares, round % graph.vertices);
		if (round == 0 && !rounds)
			SAY("ready %p %ld", (void *)shares, graph.vertices * 8);
	}
	for (int64_t vertex = 0; vertex < graph.vertices; vertex++) {
		check_vertex(&graph, ranks, shares, vertex);
		total += ranks[vertex];
	}
	SAY("total %.12g", total);
	return 0;
}
