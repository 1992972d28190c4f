/* The mean and spread of repeated measurements. */
#pragma once

#include <math.h>

#include "lib/base.h"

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
