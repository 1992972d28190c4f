/* The little mathematics that tuning needs. Linking libm for it would slow every launch. */
#pragma once

#include "lib/base.h"

/* `x` is finite and above 0. */
double logarithm(double x);
double exponential(double x);
double square_root(double x);

/* Zeroed, it has no values. */
typedef struct Sample {
	unsigned count;
	double mean;
	double squares; /* of the distances from the mean */
	double lowest, highest;
} Sample;

void sample_add(Sample *sample, double value);

/* Half the width of the 95% interval of a->mean - b->mean. Each needs two values. */
double sample_difference_margin(const Sample *a, const Sample *b);
