/* Speed against cores for each precision, as SVG. */
#include "client/commands/tune/tune.h"
#include "lib/text.h"

#define WIDTH 760
#define HEIGHT 460
#define LEFT 70.0
#define RIGHT 730.0
#define TOP 96.0
#define BOTTOM 404.0
#define TITLE_LENGTH 84
#define INK "#222"
#define FAINT "#666"

/* By Dtype. Told apart with every kind of colour vision. */
static const char *const colours[] = {
	[DTYPE_FP32] = "#0072b2", [DTYPE_BF16] = "#d55e00", [DTYPE_INT8] = "#009e73"
};
_Static_assert(2 * ELEMENTSOF(colours) > DTYPE_END, "each precision needs a colour");

typedef struct Plot {
	const Tune *tune;
	FILE *stream;
	const Candidate *plain; /* NULL where it fails */
	double unit;            /* the logarithm of the speed that is drawn as 1 */
	double top, step;
	unsigned cores;
} Plot;

static void write_text(FILE *stream, const char *text, size_t most)
{
	_cleanup_(freep) char *escaped = text_escape(text);

	for (const char *c = escaped ?: ""; *c; c++) {
		if ((*c & 0xc0) != 0x80 && most-- == 0) {
			fputs("…", stream);
			return;
		}
		/* XML has no room for these two, not even as references. */
		if (startswith(c, "\xef\xbf\xbe") || startswith(c, "\xef\xbf\xbf")) {
			fputs("\xef\xbf\xbd", stream);
			c += 2;
		} else if (strchr("<>&\"'", *c)) {
			fprintf(stream, "&#%d;", *c);
		} else {
			fputc(*c, stream);
		}
	}
}

static _printf_(5) void write_label(const Plot *plot, double x, double y, const char *anchor,
				    const char *format, ...)
{
	char text[PROFILE_TEXT_MAX + 64];

	FORMAT_INTO(text, format);
	fprintf(plot->stream, "<text x='%.1f' y='%.1f' text-anchor='%s'>", x, y, anchor);
	write_text(plot->stream, text, TITLE_LENGTH + 16);
	fputs("</text>\n", plot->stream);
}

static double x_of(const Plot *plot, double cores)
{
	return LEFT + 24 +
	       (RIGHT - LEFT - 48) * (plot->cores > 1 ? (cores - 1) / (plot->cores - 1) : 0.5);
}

static double y_of(const Plot *plot, double speed)
{
	return BOTTOM - (BOTTOM - TOP) * exp(speed - plot->unit) / plot->top;
}

static RunConfig config_of(const Plot *plot, const Candidate *candidate)
{
	return space_config(&plot->tune->space, &candidate->setting);
}

/* The least of 1, 2, 5, 10, 20 and so on, times `step`, that covers the range in a few steps. */
static double round_step(double range, double step, unsigned steps)
{
	for (unsigned i = 0; range > step * steps; i++)
		step *= i % 3 == 1 ? 2.5 : 2;
	return step;
}

static void find_scales(Plot *plot)
{
	const TuneSearch *search = &plot->tune->search;
	Statistics means = {}, peaks = {};

	ARRAY_FOREACH(candidate, search->candidates, search->count) {
		if (candidate_may_lead(candidate))
			plot->cores = MAX(plot->cores, config_of(plot, candidate).cores);
		if (candidate_works(candidate)) {
			statistics_add(&means, candidate->speed.mean);
			statistics_add(&peaks, candidate->speed.highest);
		}
	}
	plot->plain = candidate_works(search->candidates) ? search->candidates : NULL;
	plot->unit = plot->plain ? plot->plain->speed.mean : means.highest;
	plot->top = 1.08 * exp(peaks.highest - plot->unit);
	plot->step = round_step(plot->top, 0.1, 7);
}

static void draw_axes(const Plot *plot)
{
	unsigned step = (unsigned)round_step(plot->cores, 1, 16);

	for (unsigned i = 0; i * plot->step <= plot->top; i++) {
		double y = BOTTOM - (BOTTOM - TOP) * i * plot->step / plot->top;

		fprintf(plot->stream, "<path d='M%g %.1fH%g' stroke='%s'/>\n", LEFT, y, RIGHT,
			i ? "#e4e4e4" : FAINT);
		write_label(plot, LEFT - 8, y + 4, "end", "%gx", i * plot->step);
	}
	for (unsigned cores = 1; cores <= plot->cores; cores += step - cores % step) {
		fprintf(plot->stream, "<path d='M%.1f %gv5' stroke='" FAINT "'/>\n",
			x_of(plot, cores), BOTTOM);
		write_label(plot, x_of(plot, cores), BOTTOM + 20, "middle", "%u", cores);
	}
	write_label(plot, (LEFT + RIGHT) / 2, HEIGHT - 14, "middle",
		    plot->tune->space.instances == 1 ? "cores" : "cores of each instance");
	fputs("<g transform='rotate(-90)'>", plot->stream);
	write_label(plot, -(TOP + BOTTOM) / 2, 20, "middle",
		    plot->plain ? "speed, against the plain command" : "speed, against the best");
	fputs("</g>\n", plot->stream);
}

static void draw_plain(const Plot *plot)
{
	const Statistics *speed = &plot->plain->speed;

	fprintf(plot->stream,
		"<path d='M%g %.1fH%gV%.1fH%gz' fill='" FAINT "' opacity='.12'/>\n"
		"<path d='M%g %.1fH%g' stroke='" FAINT "' stroke-dasharray='6 4'/>\n",
		LEFT, y_of(plot, speed->highest), RIGHT, y_of(plot, speed->lowest), LEFT, LEFT,
		y_of(plot, speed->mean), RIGHT);
}

static const Candidate *fastest_at(const Plot *plot, Dtype dtype, unsigned size)
{
	const TuneSearch *search = &plot->tune->search;
	const Candidate *best = NULL;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (candidate_may_lead(candidate) && candidate->setting.size == size &&
		    config_of(plot, candidate).dtype == dtype &&
		    (!best || candidate->speed.mean > best->speed.mean))
			best = candidate;
	return best;
}

/* The precisions stand a little apart, so that none hides another. */
static double x_of_candidate(const Plot *plot, const Candidate *candidate)
{
	double middle = (plot->tune->search.space.values[AXIS_DTYPE] - 1) / 2.0;

	return x_of(plot, config_of(plot, candidate).cores) +
	       6 * (candidate->setting.choice[AXIS_DTYPE] - middle);
}

static void draw_curve(const Plot *plot, Dtype dtype)
{
	fprintf(plot->stream, "<polyline fill='none' stroke='%s' stroke-width='2' points='",
		colours[dtype]);
	for (unsigned size = 1; size <= plot->cores; size++) {
		const Candidate *best = fastest_at(plot, dtype, size);

		if (best)
			fprintf(plot->stream, "%.1f,%.1f ", x_of_candidate(plot, best),
				y_of(plot, best->speed.mean));
	}
	fputs("'/>\n", plot->stream);
}

static void draw_point(const Plot *plot, const Candidate *candidate)
{
	Dtype dtype = config_of(plot, candidate).dtype;
	bool on_curve = fastest_at(plot, dtype, candidate->setting.size) == candidate;
	double x = x_of_candidate(plot, candidate), y = y_of(plot, candidate->speed.mean);

	fprintf(plot->stream, "<g stroke='%s' stroke-width='1.5'><title>", colours[dtype]);
	write_text(plot->stream, SETTING_TEXT(plot->tune, &candidate->setting), SIZE_MAX);
	fputs("</title>", plot->stream);
	if (candidate->speed.count > 1)
		fprintf(plot->stream, "<path fill='none' d='M%.1f %.1fh10h-5V%.1fh-5h10'/>", x - 5,
			y_of(plot, candidate->speed.highest), y_of(plot, candidate->speed.lowest));
	fprintf(plot->stream, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>", x, y,
		on_curve ? colours[dtype] : "#fff");
	if (candidate == plot->tune->search.winner)
		fprintf(plot->stream,
			"<circle cx='%.1f' cy='%.1f' r='9' fill='none' stroke='" INK "'/>", x, y);
	fputs("</g>\n", plot->stream);
}

/* Returns where the next entry goes. `mark` is drawn around the origin. */
static double draw_key(const Plot *plot, double x, const char *colour, const char *mark,
		       const char *text)
{
	fprintf(plot->stream,
		"<g transform='translate(%g %g)' stroke='%s' stroke-width='1.5' "
		"fill='none'>%s</g>\n",
		x + 9, TOP - 22, colour, mark);
	write_label(plot, x + 23, TOP - 18, "start", "%s", text);
	return x + 40 + 6.8 * (double)strlen(text);
}

static void draw_heading(const Plot *plot)
{
	const Tune *tune = plot->tune;
	const Axis *precisions = &tune->space.axes[AXIS_DTYPE];
	double x = LEFT;

	fputs("<text x='20' y='26' font-family='monospace' font-size='14' fill='" INK "'>",
	      plot->stream);
	write_text(plot->stream, tune->options.command_line, TITLE_LENGTH);
	fputs("</text>\n", plot->stream);
	if (tune->search.winner)
		write_label(plot, 20, 46, "start", "Best: %s",
			    SETTING_TEXT(tune, &tune->search.winner->setting));
	else
		write_label(plot, 20, 46, "start", "No winner");
	ARRAY_FOREACH(name, precisions->values, precisions->count)
		x = draw_key(plot, x, colours[dtype_of_name(*name)],
			     "<path d='M-9 0h18' stroke-width='3'/>", *name);
	if (plot->plain)
		x = draw_key(plot, x, FAINT, "<path d='M-9 0h18' stroke-dasharray='6 4'/>",
			     "plain");
	x = draw_key(plot, x, FAINT, "<path d='M-4 -6h8h-4v12h-4h8'/>", "range of the runs");
	x = draw_key(plot, x, FAINT, "<circle r='3'/>", "other settings");
	draw_key(plot, x, INK, "<circle r='7'/>", "best");
}

void tune_write_plot(const Tune *tune, FILE *stream)
{
	Plot plot = { tune, stream, .cores = 1 };

	find_scales(&plot);
	fprintf(stream,
		"<?xml version='1.0' encoding='UTF-8'?>\n"
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d "
		"%d' font-family='sans-serif' font-size='12' fill='" INK "'>\n<title>",
		WIDTH, HEIGHT, WIDTH, HEIGHT);
	write_text(stream, tune->options.command_line, SIZE_MAX);
	fputs("</title>\n<rect width='100%' height='100%' fill='#fff'/>\n", stream);
	draw_heading(&plot);
	draw_axes(&plot);
	if (plot.plain)
		draw_plain(&plot);
	DTYPE_FOREACH(dtype, tune->space.request.dtype ?: DTYPE_FP32)
		draw_curve(&plot, dtype);
	ARRAY_FOREACH(candidate, tune->search.candidates, tune->search.count)
		if (candidate_may_lead(candidate))
			draw_point(&plot, candidate);
	fputs("</svg>\n", stream);
}
