/* The tune as SVG: its verdict, the curves, and a labelled row for each setting of the table. */
#include "client/commands/tune/plot.h"

#define TITLE_LENGTH 90
#define VERDICT_WIDTH 112
#define SETTING_WIDTH 44
#define ROWS_LEFT 400.0
#define ROWS_RIGHT 670.0
#define ROW_PADDING 9

static void find_unit(Plot *plot)
{
	const Candidate *plain = plot->tune->search.candidates;

	plot->plain = candidate_is_measured(plain) ? plain : NULL;
	plot->unit = plot->plain ? plain->speed.mean : plot->ranking.fastest;
}

/* Returns where the next entry goes. `mark` is drawn around the origin. */
static double draw_key(const Plot *plot, double x, const char *colour, const char *mark,
		       const char *text)
{
	fprintf(plot->stream,
		"<g transform='translate(%g %g)' stroke='%s' stroke-width='1.5' "
		"fill='none'>%s</g>\n",
		x + 9, plot->y - 4, colour, mark);
	svg_write_label(plot->stream, x + 23, plot->y, "start", "%s", text);
	return x + 36 + 6.4 * (double)strlen(text);
}

static void draw_legend(Plot *plot)
{
	const Axis *precisions = &plot->tune->space.axes[AXIS_DTYPE];
	double x = PLOT_MARGIN;

	ARRAY_FOREACH(name, precisions->values, precisions->count)
		x = draw_key(plot, x, plot_colour(dtype_of_name(*name)),
			     "<path d='M-9 0h18' stroke-width='3'/>", *name);
	if (plot->plain)
		x = draw_key(plot, x, FAINT,
			     "<path d='M-9 0h18' stroke-width='12' opacity='.15'/>"
			     "<path d='M-9 0h18' stroke-dasharray='6 4'/>",
			     "plain, and its range (band)");
	x = draw_key(plot, x, FAINT, "<path d='M-8 -4v8v-4h16v-4v8'/>", "range of the runs");
	if (plot->tune->options.limit_count > 0)
		x = draw_key(plot, x, FAINT, "<circle r='3.5'/>", "breaks a limit");
	if (plot->tune->search.winner)
		draw_key(plot, x, INK, "<circle r='7'/>", "best");
	plot->y += SVG_LINE_HEIGHT;
}

static void draw_heading(Plot *plot)
{
	char *rest = VERDICT_TEXT(plot->tune);

	fprintf(plot->stream, "<text x='%g' y='26' font-family='monospace' font-size='14'>",
		PLOT_MARGIN);
	svg_write_text(plot->stream, plot->tune->options.command_line, TITLE_LENGTH);
	fputs("</text>\n", plot->stream);
	plot->y = 48;
	if (!rest[0])
		strcpy(rest, "No winner.\n");
	for (const char *line; (line = strsep(&rest, "\n")) && rest;)
		plot->y += SVG_LINE_HEIGHT *
			   svg_write_lines(plot->stream, PLOT_MARGIN, plot->y, line, VERDICT_WIDTH);
	plot->y += 12;
}

static double x_of(const Plot *plot, double speed)
{
	return ROWS_LEFT + (ROWS_RIGHT - ROWS_LEFT) * plot_share(plot, speed);
}

/* Returns the height of the row that starts at `y`. `stream` may be NULL. */
static double draw_setting(const Plot *plot, FILE *stream, const Candidate *candidate, double y)
{
	char text[PROFILE_TEXT_MAX + 16];

	snprintf(text, sizeof(text), "%s%s", candidate->setting.size ? "" : "plain: ",
		 SETTING_TEXT(plot->tune, &candidate->setting));
	return ROW_PADDING + SVG_LINE_HEIGHT * svg_write_lines(stream, PLOT_MARGIN + 28, y + 16,
							       text, SETTING_WIDTH);
}

static void draw_row(Plot *plot, size_t index)
{
	const Candidate *candidate = plot->ranking.rows[index];
	const Statistics *speed = &candidate->speed;
	double y = plot->y + 12;
	char range[96];

	fprintf(plot->stream, "<g class='row'%s><path d='M%g %.1fH%g' stroke='" GRID "'/>\n",
		candidate == plot->tune->search.winner ? " font-weight='bold'" : "", PLOT_MARGIN,
		plot->y, PLOT_WIDTH - PLOT_MARGIN);
	svg_write_label(plot->stream, PLOT_MARGIN + 20, y + 4, "end", "%zu", index + 1);
	plot->y += draw_setting(plot, plot->stream, candidate, plot->y);
	svg_write_label(plot->stream, ROWS_RIGHT + 80, y + 4, "end", "%s",
			RESULT_TEXT(plot->tune, candidate));
	svg_write_label(plot->stream, PLOT_WIDTH - PLOT_MARGIN, y + 4, "end", "%u",
			candidate_runs(candidate));
	if (candidate_is_measured(candidate)) {
		snprintf(range, sizeof(range), "M%.1f %.1fv10v-5H%.1fv-5v10",
			 x_of(plot, speed->lowest), y - 5, x_of(plot, speed->highest));
		plot_draw_point(plot, candidate, x_of(plot, speed->mean), y, range);
	}
	fputs("</g>\n", plot->stream);
}

static void draw_grid(const Plot *plot, double top, double bottom)
{
	for (unsigned i = 0; i * plot->step <= plot->top; i++) {
		double x = ROWS_LEFT + (ROWS_RIGHT - ROWS_LEFT) * i * plot->step / plot->top;

		fprintf(plot->stream, "<path d='M%.1f %.1fV%.1f' stroke='%s'/>\n", x, top, bottom,
			i ? GRID : FAINT);
		svg_write_label(plot->stream, x, bottom + 16, "middle", "%gx", i * plot->step);
	}
	if (!plot->plain)
		return;
	fprintf(plot->stream,
		"<path d='M%.1f %.1fH%.1fV%.1fH%.1fz' fill='" FAINT "' opacity='.15'/>\n"
		"<path d='M%.1f %.1fV%.1f' stroke='" FAINT "' stroke-dasharray='6 4'/>\n",
		x_of(plot, plot->plain->speed.lowest), top, x_of(plot, plot->plain->speed.highest),
		bottom, x_of(plot, plot->plain->speed.lowest), x_of(plot, plot->unit), top, bottom);
}

static void draw_rows(Plot *plot)
{
	double y = plot->y + 12, bottom = plot->y += 20, highest = plot->unit;

	svg_write_label(plot->stream, PLOT_MARGIN + 28, y, "start", "setting");
	svg_write_label(plot->stream, (ROWS_LEFT + ROWS_RIGHT) / 2, y, "middle", "%s",
			plot_axis_name(plot));
	svg_write_label(plot->stream, ROWS_RIGHT + 80, y, "end",
			plot->tune->options.metric ? "metric" : "time");
	svg_write_label(plot->stream, PLOT_WIDTH - PLOT_MARGIN, y, "end", "runs");
	ARRAY_FOREACH(row, plot->ranking.rows, plot->ranking.count) {
		bottom += draw_setting(plot, NULL, *row, bottom);
		if (candidate_is_measured(*row))
			highest = MAX(highest, (*row)->speed.highest);
	}
	plot_fit_axis(plot, highest);
	draw_grid(plot, plot->y, bottom);
	for (size_t i = 0; i < plot->ranking.count; i++)
		draw_row(plot, i);
	plot->y += 16 + PLOT_MARGIN;
}

/* The SVG header needs the total height, so the body is drawn into memory first. */
int tune_write_plot(const Tune *tune, FILE *stream)
{
	_cleanup_(freep) char *body = NULL;
	size_t size;
	Plot plot = { tune, open_memstream(&body, &size) };

	if (!plot.stream)
		return -errno;
	plot.ranking = tune_rank(tune);
	find_unit(&plot);
	draw_heading(&plot);
	draw_legend(&plot);
	plot_draw_curves(&plot);
	draw_rows(&plot);
	ranking_clear(&plot.ranking);
	if (fclose(plot.stream) != 0)
		return -errno;
	svg_write_document(stream, tune->options.command_line, plot.y, body);
	return 0;
}
