/* The timeline of GetHistory, drawn in the terminal or as SVG. */
#pragma once

#include "lib/json.h"

#define TERMINAL_POINTS 60
#define PLOT_POINTS 360

/*
 * One row of the drawing. It shows each period's total of `field`, divided by the period's length.
 */
typedef struct Track {
	const char *label, *field, *unit;
	const char *colour;
	bool is_share; /* of the time, so it is 1 at most */
} Track;

#define TRACK_COUNT 4
extern const Track tracks[TRACK_COUNT];

double track_value(const Track *track, const json_t *period);
/* The value that fills the track's height. */
double track_top(const Track *track, const json_t *timeline);

void timeline_print(const json_t *timeline);
/* NULL when out of memory. */
char *timeline_to_svg(const json_t *timeline, const char *name);
