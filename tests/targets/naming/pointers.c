/* Uses its heap through typed pointers only, so that the code alone must tell the names. */
#include "account.h"

#define CELLS 3000

struct particle {
	double mass, charge, position[3];
};

struct buffer {
	long used;
	char *bytes;
};

struct particle *particles;
double *energies;

UNSEEN static void charge(long count)
{
	for (long i = 0; i < count; i++)
		((volatile struct particle *)particles)[i].charge = 1;
}

UNSEEN static void heat(long count)
{
	for (long i = 0; i < count; i++)
		((volatile double *)energies)[i] = 1;
}

/* A compiler may step one pointer, and reach the others by their distance from it. */
UNSEEN static void scale(volatile double *to, volatile double *also, const double *from, long count)
{
	for (long i = 0; i < count; i++) {
		to[i] = 2 * from[i];
		also[i] = from[i];
		also[i] = 3 * from[i];
	}
}

UNSEEN static void move(volatile struct particle *particle, long axes)
{
	for (long axis = 0; axis < axes; axis++)
		particle->position[axis] = 0;
}

UNSEEN static void append(struct buffer *buffer, const char *text, size_t size)
{
	memcpy(buffer->bytes + buffer->used, text, size);
	buffer->used += (long)size;
}

int main(int argc, __attribute__((unused)) char **argv)
{
	long count = CELLS + argc - 1;
	double *three = calloc(3 * CELLS, sizeof(double));
	struct buffer buffer = {0, malloc(CELLS)};
	static const char text[CELLS] = "text";

	particles = calloc(CELLS, sizeof(*particles));
	energies = calloc(CELLS, sizeof(*energies));
	charge(count);
	SAY("field %d particles[].charge", CELLS);
	heat(count - 1);
	SAY("object %d energies[]", CELLS - 1);
	scale(three, three + CELLS, three + 2 * CELLS, count);
	SAY("object %d to[] in scale", CELLS);
	SAY("object %d also[] in scale", 2 * CELLS);
	for (long i = 0; i < count; i++)
		move(&particles[i], 2 + argc);
	SAY("field %d struct particle.position[]", 3 * CELLS);
	append(&buffer, text, count);
	SAY("done");
	free(three);
	free(buffer.bytes);
	return 0;
}
