/* What the parts of the plot share. Each draws from `y` down, and moves it past what it drew. */
#pragma once

#include "client/commands/tune/tune.h"
#include "client/output/svg.h"

typedef struct Plot {
	const Tune *tune;
	FILE *stream;
	Ranking ranking;
	const Candidate *plain; /* NULL where it fails */
	double unit;            /* the logarithm of the speed that is drawn as 1 */
	double top, step;       /* of the axis of speed */
	double y;
} Plot;

/* How far along the axis a logarithm of speed lies, from 0 to 1. */
static inline double plot_share(const Plot *plot, double speed)
{
	return exp(speed - plot->unit) / plot->top;
}

static inline RunConfig plot_config(const Plot *plot, const Candidate *candidate)
{
	return space_config(&plot->tune->space, &candidate->setting);
}

static inline const char *plot_axis_name(const Plot *plot)
{
	return plot->plain ? "speed, against the plain command" : "speed, against the best";
}

const char *plot_colour(Dtype dtype);

/* Makes the axis of speed reach this logarithm, and the plain command. */
void plot_fit_axis(Plot *plot, double highest);

/* A setting's mean, ringed if it has won. `range` is the path of its slowest and fastest runs. */
void plot_draw_point(const Plot *plot, const Candidate *candidate, double x, double y,
		     const char *range);

/* Speed against cores, for each precision. It draws nothing where only one size was tried. */
void plot_draw_curves(Plot *plot);
