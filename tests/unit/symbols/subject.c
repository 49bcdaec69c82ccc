#include "subject.h"

/* A second build differs in this name. */
#ifndef OUTER
#define OUTER outer
#endif

struct point {
	int x, y;
};

typedef struct {
	char tag;
	const struct point corners[2];
	union {
		long whole;
		char bytes[16];
	};
	unsigned low : 8, high : 8;
} shape;

shape shapes[4] = {{.tag = 1}};
double grid[3][5];
/* Mostly past the file's last page. */
char large[1 << 20];
__thread int per_thread;
static volatile int twin;

static inline __attribute__((always_inline)) void inner(void (*callback)(void))
{
	subject.inner_line = __LINE__, callback();
	twin++;
}

static inline __attribute__((always_inline)) void middle(void (*callback)(void))
{
	subject.middle_line = __LINE__, inner(callback);
}

static void OUTER(void (*callback)(void))
{
	subject.outer_line = __LINE__, middle(callback);
}

static int narrow_version(void)
{
	return 1;
}

static int wide_version(void)
{
	return 2;
}

static __attribute__((used)) int (*pick_version(void))(void)
{
	return twin ? wide_version : narrow_version;
}

int versioned(void) __attribute__((ifunc("pick_version")));

void *calls_so_far(void)
{
	static int calls;

	return &calls;
}

#define FIELD(expression)                  \
	{                                  \
#expression, &(expression) \
	}

static const struct place fields[] = {
	FIELD(shapes[0].tag),
	FIELD(shapes[3].corners[1].y),
	FIELD(shapes[2].whole),
	FIELD(shapes[2].bytes[9]),
	FIELD(grid[2][1]),
	FIELD(large[1048575]),
	{"shapes[1]+2", &shapes[1].tag + 2},
	{"grid[0][0]+4", (char *)grid + 4},
	{"shapes[0].high", shapes[0].bytes + sizeof(shapes[0].bytes) + 1},
	{0},
};

static const struct place variables[] = {
	{"grid", grid}, {" large ", large}, {"subject.c:twin", (const void *)&twin}, {0}};
static const struct place functions[] = {
	{"versioned", narrow_version}, {"versioned", wide_version}, {0}};

struct subject subject = {
	.outer = OUTER, .fields = fields, .variables = variables, .functions = functions};
