/* What the plot's curves and its rows both use: colours, the axis of speed, and points. */
#include "client/commands/tune/plot.h"

/* Indexed by Dtype. The colours are safe for colour-blind readers. */
static const char *const colours[] = {
	[DTYPE_FP32] = "#0072b2", [DTYPE_BF16] = "#d55e00", [DTYPE_INT8] = "#009e73"
};
_Static_assert(2 * ELEMENTSOF(colours) > DTYPE_END, "each precision needs a colour");

const char *plot_colour(Dtype dtype)
{
	return colours[dtype];
}

void plot_fit_axis(Plot *plot, double highest)
{
	if (plot->plain)
		highest = MAX(highest, plot->plain->speed.highest);
	plot->top = 1.08 * (highest > plot->unit ? exp(highest - plot->unit) : 1);
	plot->step = svg_round_step(plot->top, 0.1, 6);
}

void plot_draw_point(const Plot *plot, const Candidate *candidate, double x, double y,
		     const char *range)
{
	RunConfig config = plot_config(plot, candidate);
	const char *colour = config.plain ? FAINT : colours[config.dtype];

	fprintf(plot->stream, "<g stroke='%s' stroke-width='1.5'><title>", colour);
	svg_write_text(plot->stream, SETTING_TEXT(plot->tune, &candidate->setting), SIZE_MAX);
	fputs("</title>", plot->stream);
	if (candidate->speed.count > 1)
		fprintf(plot->stream, "<path fill='none' d='%s'/>", range);
	fprintf(plot->stream, "<circle cx='%.1f' cy='%.1f' r='3.5' fill='%s'/>", x, y,
		candidate->excess > 0 ? "#fff" : colour);
	if (candidate == plot->tune->search.winner)
		fprintf(plot->stream,
			"<circle cx='%.1f' cy='%.1f' r='9' fill='none' stroke='" INK "'/>", x, y);
	fputs("</g>\n", plot->stream);
}
