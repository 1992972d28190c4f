#include "client/commands/tune/statistics.h"

void sample_add(Sample *sample, double value)
{
	double distance = value - sample->mean;

	sample->lowest = sample->count ? MIN(sample->lowest, value) : value;
	sample->highest = sample->count ? MAX(sample->highest, value) : value;
	sample->count++;
	sample->mean += distance / sample->count;
	sample->squares += distance * (value - sample->mean);
}

/* Student's t, two-sided at 95%. */
static double t_value(unsigned freedom)
{
	static const double few[] = { 12.706, 12.706, 4.303, 3.182, 2.776, 2.571, 2.447 };

	return freedom < ELEMENTSOF(few) ? few[freedom] : 1.96 + 2.4 / (freedom - 1);
}

/* Welch's interval: a command that fights itself for cores varies more than one that does not. */
double sample_difference_margin(const Sample *a, const Sample *b)
{
	double u = a->squares / (a->count - 1) / a->count,
	       v = b->squares / (b->count - 1) / b->count;
	double freedom;

	if (u + v < 1e-30)
		return 0;
	freedom = (u + v) * (u + v) / (u * u / (a->count - 1) + v * v / (b->count - 1));
	return t_value((unsigned)(freedom + 0.5)) * sqrt(u + v);
}
