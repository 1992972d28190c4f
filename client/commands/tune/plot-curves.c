/* The plot's curves: the best setting of each size and precision, numbered as in the rows. */
#include "client/commands/tune/plot.h"

#define LEFT 70.0
#define RIGHT (PLOT_WIDTH - 30.0)
#define HEIGHT 260.0
#define NUMBER_WIDTH 16
#define NUMBER_HEIGHT 12

typedef struct Curves {
	const Plot *plot;
	unsigned cores; /* the largest core count on any curve */
	double bottom;
} Curves;

static double x_of(const Curves *curves, double cores)
{
	return LEFT + 40 + (RIGHT - LEFT - 80) * (cores - 1) / (curves->cores - 1);
}

static double y_of(const Curves *curves, double speed)
{
	return curves->bottom - HEIGHT * plot_share(curves->plot, speed);
}

/* The precisions stand a little apart, so that none hides another. */
static double x_of_candidate(const Curves *curves, const Candidate *candidate)
{
	double middle = (curves->plot->tune->search.space.values[AXIS_DTYPE] - 1) / 2.0;
	double gap = curves->cores <= 8 ? 26 : 6;

	return x_of(curves, plot_config(curves->plot, candidate).cores) +
	       gap * (candidate->setting.choice[AXIS_DTYPE] - middle);
}

static void draw_axes(const Curves *curves)
{
	unsigned step = (unsigned)svg_round_step(curves->cores, 1, 16);
	const Plot *plot = curves->plot;
	FILE *stream = plot->stream;

	for (unsigned i = 0; i * plot->step <= plot->top; i++) {
		double y = curves->bottom - HEIGHT * i * plot->step / plot->top;

		fprintf(stream, "<path d='M%g %.1fH%g' stroke='%s'/>\n", LEFT, y, RIGHT,
			i ? GRID : FAINT);
		svg_write_label(stream, LEFT - 8, y + 4, "end", "%gx", i * plot->step);
	}
	for (unsigned cores = 1; cores <= curves->cores; cores += step - cores % step) {
		fprintf(stream, "<path d='M%.1f %gv5' stroke='" FAINT "'/>\n", x_of(curves, cores),
			curves->bottom);
		svg_write_label(stream, x_of(curves, cores), curves->bottom + 20, "middle", "%u",
				cores);
	}
	svg_write_label(stream, (LEFT + RIGHT) / 2, curves->bottom + 38, "middle",
			"%s (the best setting of each size, by its number below)",
			plot->tune->space.instances == 1 ? "cores" : "cores of each instance");
	fputs("<g transform='rotate(-90)'>", stream);
	svg_write_label(stream, HEIGHT / 2 - curves->bottom, 20, "middle", "%s",
			plot_axis_name(plot));
	fputs("</g>\n", stream);
}

static void draw_plain(const Curves *curves)
{
	const Statistics *speed = &curves->plot->plain->speed;

	fprintf(curves->plot->stream,
		"<path d='M%g %.1fH%gV%.1fH%gz' fill='" FAINT "' opacity='.15'/>\n"
		"<path d='M%g %.1fH%g' stroke='" FAINT "' stroke-dasharray='6 4'/>\n",
		LEFT, y_of(curves, speed->highest), RIGHT, y_of(curves, speed->lowest), LEFT, LEFT,
		y_of(curves, speed->mean), RIGHT);
}

/* The setting drawn for a size: the winner if it has that size, otherwise the fastest. */
static const Candidate *best_at(const Plot *plot, Dtype dtype, unsigned size)
{
	const Candidate *best = NULL;

	ARRAY_FOREACH(row, plot->ranking.rows, plot->ranking.count)
		if ((*row)->setting.size == size && candidate_is_measured(*row) &&
		    plot_config(plot, *row).dtype == dtype &&
		    (!best || *row == plot->tune->search.winner))
			best = *row;
	return best;
}

static bool is_on_curve(const Plot *plot, const Candidate *candidate)
{
	return candidate->setting.size && best_at(plot, plot_config(plot, candidate).dtype,
						  candidate->setting.size) == candidate;
}

static void draw_curve(const Curves *curves, Dtype dtype)
{
	FILE *stream = curves->plot->stream;

	fprintf(stream, "<polyline fill='none' stroke='%s' stroke-width='2' points='",
		plot_colour(dtype));
	for (unsigned size = 1; size <= curves->cores; size++) {
		const Candidate *best = best_at(curves->plot, dtype, size);

		if (best)
			fprintf(stream, "%.1f,%.1f ", x_of_candidate(curves, best),
				y_of(curves, best->speed.mean));
	}
	fputs("'/>\n", stream);
}

/* Where two labels would overlap, only that of the better setting is drawn. */
static bool has_room_for_number(const Curves *curves, const Candidate *const *row)
{
	for (const Candidate *const *better = curves->plot->ranking.rows; better < row; better++)
		if (is_on_curve(curves->plot, *better) &&
		    fabs(x_of_candidate(curves, *better) - x_of_candidate(curves, *row)) <
			    NUMBER_WIDTH &&
		    fabs(y_of(curves, (*better)->speed.highest) -
			 y_of(curves, (*row)->speed.highest)) < NUMBER_HEIGHT)
			return false;
	return true;
}

static void draw_points(const Curves *curves)
{
	const Plot *plot = curves->plot;

	ARRAY_FOREACH(row, plot->ranking.rows, plot->ranking.count) {
		const Statistics *speed = &(*row)->speed;
		double x = x_of_candidate(curves, *row), top = y_of(curves, speed->highest);
		char range[96];

		if (!is_on_curve(plot, *row))
			continue;
		snprintf(range, sizeof(range), "M%.1f %.1fh10h-5V%.1fh-5h10", x - 5, top,
			 y_of(curves, speed->lowest));
		plot_draw_point(plot, *row, x, y_of(curves, speed->mean), range);
		if (has_room_for_number(curves, row))
			svg_write_label(plot->stream, x, top - 12, "middle", "%td",
					row - plot->ranking.rows + 1);
	}
}

void plot_draw_curves(Plot *plot)
{
	Curves curves = { plot, .bottom = plot->y + 16 + HEIGHT };
	unsigned fewest = UINT_MAX;
	double highest = plot->unit;

	ARRAY_FOREACH(row, plot->ranking.rows, plot->ranking.count)
		if (is_on_curve(plot, *row)) {
			curves.cores = MAX(curves.cores, plot_config(plot, *row).cores);
			highest = MAX(highest, (*row)->speed.highest);
			fewest = MIN(fewest, plot_config(plot, *row).cores);
		}
	if (fewest >= curves.cores)
		return;
	plot_fit_axis(plot, highest);
	draw_axes(&curves);
	if (plot->plain)
		draw_plain(&curves);
	DTYPE_FOREACH(dtype, plot->tune->space.request.dtype ?: DTYPE_FP32)
		draw_curve(&curves, dtype);
	draw_points(&curves);
	plot->y = curves.bottom + 56;
}
