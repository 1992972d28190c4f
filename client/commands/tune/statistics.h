/* The mean and spread of repeated measurements. */
#pragma once

#include <math.h>

#include "lib/base.h"

/* Zeroed, it has no values. */
typedef struct Statistics {
	unsigned count;
	double mean;
	double squares; /* the sum of squared deviations from the mean */
	double lowest, highest;
} Statistics;

void statistics_add(Statistics *statistics, double value);

/* Half the width of the 95% interval of a->mean - b->mean. Each needs two values. */
double statistics_margin(const Statistics *a, const Statistics *b);
