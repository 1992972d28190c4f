#include "client/commands/history/timeline.h"

#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/text.h"

#define LABEL_WIDTH 9
#define TIME_WIDTH 16
/* Below this part of a track's height, a value is drawn as none. */
#define VISIBLE 0.005

const Track tracks[] = {
	{ "cores", "cpu_seconds", "cores used", "#0072b2" },
	{ "waiting", "wait_seconds", "threads waiting for a CPU", "#d55e00" },
	{ "narrowed", "narrowed_seconds", "time on fewer cores than alone", "#cc79a7", true },
	{ "paused", "paused_seconds", "time in which numapin was paused", "#666666", true },
};

/* Totals are updated once a second, so divide by at least 2 s: less could overstate the rate. */
double track_value(const Track *track, const json_t *period)
{
	double length = json_get_number(period, "end") - json_get_number(period, "start");
	double value = json_get_number(period, track->field) / MAX(length / USEC_PER_SEC, 2);

	return track->is_share ? MIN(value, 1) : value;
}

double track_top(const Track *track, const json_t *timeline)
{
	const json_t *period;
	double top = 1;
	size_t i;

	json_array_foreach(timeline, i, period)
		top = MAX(top, track_value(track, period));
	return top;
}

static const char *level_text(double part)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const letters[] = { "_", ".", ":", "-", "=", "+", "*", "#" };
	size_t level = MIN((size_t)(part * 8), (size_t)7);

	return part < VISIBLE ? " " : locale_is_utf8() ? blocks[level] : letters[level];
}

void timeline_print(const json_t *timeline)
{
	size_t count = json_array_size(timeline), i;
	int wide = (int)(TERMINAL_POINTS / count), width = wide * (int)count;
	const json_t *period;

	putchar('\n');
	ARRAY_FOREACH(track, tracks, TRACK_COUNT) {
		double top = track_top(track, timeline);

		printf("%-*s|", LABEL_WIDTH, track->label);
		json_array_foreach(timeline, i, period)
			for (int column = 0; column < wide; column++)
				fputs(level_text(track_value(track, period) / top), stdout);
		if (track->is_share)
			puts("| 0-100%");
		else
			printf("| 0-%.*f\n", top < 10, top);
	}
	printf("%*s" TO_MINUTE, LABEL_WIDTH + 1, "",
	       TIME_TEXT(json_get_integer(json_array_get(timeline, 0), "start")));
	printf("%*s" TO_MINUTE "\n", MAX(width - 2 * TIME_WIDTH, 1), "",
	       TIME_TEXT(json_get_integer(json_array_get(timeline, count - 1), "end")));
}
