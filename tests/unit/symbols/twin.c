/* A second file of the subject library, with a static of the same name. */
static long twin;

void *other_twin(void)
{
	return &twin;
}
