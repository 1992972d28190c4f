/* The timeline as SVG: a chart for each track, over one axis of time. */
#include "client/commands/history/timeline.h"
#include "client/output/svg.h"
#include "lib/text.h"

#define LEFT 64.0
#define RIGHT (PLOT_WIDTH - PLOT_MARGIN)
#define CHART_HEIGHT 110
#define SHARE_HEIGHT 44
#define GAP 34
#define TIME_LABELS 4

typedef struct Chart {
	FILE *stream;
	const json_t *timeline;
	double start, length; /* of the axis of time */
	double y;
} Chart;

static double x_of(const Chart *chart, const json_t *period, const char *field)
{
	return LEFT +
	       (RIGHT - LEFT) * (json_get_number(period, field) - chart->start) / chart->length;
}

static void draw_track(Chart *chart, const Track *track)
{
	double height = track->is_share ? SHARE_HEIGHT : CHART_HEIGHT,
	       base = chart->y + GAP + height;
	double most = track_top(track, chart->timeline);
	double step = track->is_share ? 1 : svg_round_step(most, 0.5, 4);
	int steps = (int)(most / step + 0.999);
	const json_t *period;
	size_t i;

	svg_write_label(chart->stream, LEFT, chart->y + GAP - 8, "start", "%s", track->unit);
	for (int line = 0; line <= steps; line++) {
		double y = base - height * line / steps;

		fprintf(chart->stream, "<path d='M%.1f %.1fH%.1f' stroke='" GRID "'/>\n", LEFT, y,
			RIGHT);
		svg_write_label(chart->stream, LEFT - 6, y + 4, "end", "%g%s",
				line * step * (track->is_share ? 100 : 1),
				track->is_share ? "%" : "");
	}
	fprintf(chart->stream, "<path fill='%s' d='M%.1f %.1f", track->colour, LEFT, base);
	json_array_foreach(chart->timeline, i, period)
		fprintf(chart->stream, "V%.1fH%.1f",
			base - height * track_value(track, period) / (step * steps),
			x_of(chart, period, "end"));
	fprintf(chart->stream, "V%.1fZ'/>\n", base);
	chart->y = base;
}

static void draw_times(const Chart *chart)
{
	for (int i = 0; i <= TIME_LABELS; i++) {
		double x = LEFT + (RIGHT - LEFT) * i / TIME_LABELS;

		fprintf(chart->stream, "<path d='M%.1f %.1fv5' stroke='" FAINT "'/>\n", x,
			chart->y);
		svg_write_label(
			chart->stream, x, chart->y + 19,
			i == 0             ? "start"
			: i == TIME_LABELS ? "end"
					   : "middle",
			TO_MINUTE,
			TIME_TEXT((uint64_t)(chart->start + chart->length * i / TIME_LABELS)));
	}
}

char *timeline_to_svg(const json_t *timeline, const char *name)
{
	const json_t *last = json_array_get(timeline, json_array_size(timeline) - 1);
	_cleanup_(freep) char *body = NULL, *text = NULL;
	size_t sizes[2];
	Chart chart = { open_memstream(&body, &sizes[0]), timeline,
			json_get_number(json_array_get(timeline, 0), "start"),
			.y = PLOT_MARGIN + 14 };
	FILE *stream;

	if (!chart.stream)
		return NULL;
	chart.length = MAX(json_get_number(last, "end") - chart.start, 1);
	fputs("<g font-size='16' font-weight='bold'>", chart.stream);
	svg_write_label(chart.stream, PLOT_MARGIN, chart.y - 4, "start", "%s", name);
	fputs("</g>\n", chart.stream);
	ARRAY_FOREACH(track, tracks, TRACK_COUNT)
		draw_track(&chart, track);
	draw_times(&chart);
	if (fclose(chart.stream) != 0 || !(stream = open_memstream(&text, &sizes[1])))
		return NULL;
	svg_write_document(stream, name, chart.y + 19 + PLOT_MARGIN, body);
	return fclose(stream) == 0 ? TAKE_PTR(text) : NULL;
}
