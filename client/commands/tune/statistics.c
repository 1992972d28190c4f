#include "client/commands/tune/statistics.h"

void statistics_add(Statistics *statistics, double value)
{
	double distance = value - statistics->mean;

	statistics->lowest = statistics->count ? MIN(statistics->lowest, value) : value;
	statistics->highest = statistics->count ? MAX(statistics->highest, value) : value;
	statistics->count++;
	statistics->mean += distance / statistics->count;
	statistics->squares += distance * (value - statistics->mean);
}

/* Student's t, two-sided at 95%. */
static double t_value(unsigned freedom)
{
	static const double few[] = { 12.706, 12.706, 4.303, 3.182, 2.776, 2.571, 2.447 };

	return freedom < ELEMENTSOF(few) ? few[freedom] : 1.96 + 2.4 / (freedom - 1);
}

/* Welch's interval, since the variances differ: an oversubscribed command varies more. */
double statistics_margin(const Statistics *a, const Statistics *b)
{
	double u = a->squares / (a->count - 1) / a->count,
	       v = b->squares / (b->count - 1) / b->count;
	double freedom;

	if (u + v < 1e-30)
		return 0;
	freedom = (u + v) * (u + v) / (u * u / (a->count - 1) + v * v / (b->count - 1));
	return t_value((unsigned)(freedom + 0.5)) * sqrt(u + v);
}
