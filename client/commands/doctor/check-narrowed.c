/* numapin itself as the cause: it has given some of the job's cores to others. */
#include "client/commands/doctor/finding.h"
#include "lib/request.h"
#include "lib/text.h"

#define FULL_SHARE 0.8
#define NEIGHBOURS_NAMED 4

/* Whether `lease` holds cores on the job's nodes that the job cannot use at present. */
static bool is_in_the_way(const SampledJob *job, const json_t *lease)
{
	IdSet nodes = json_get_id_set(job->lease, "mems"), cpus = json_get_id_set(lease, "cpus");
	IdSet theirs = host_nodes_of(job->host, &cpus);

	return lease != job->lease && id_set_overlaps(&nodes, &theirs) &&
	       streq(json_get_string(lease, "parent"), json_get_string(job->lease, "parent")) &&
	       (json_has_text(lease, "kind", "firm") || !id_set_overlaps(&cpus, &job->own_cpus) ||
		json_get_number(lease, "use") >= BUSY_DEMAND);
}

/* The cores of the job's mask, less those of the leases that are in its way. */
static unsigned cores_left(const SampledJob *job)
{
	IdSet cpus = job->own_cpus;
	const json_t *lease;
	size_t i;

	json_array_foreach(json_get(job->host->status, "leases"), i, lease) {
		IdSet theirs = json_get_id_set(lease, "cpus");

		if (!json_has_text(lease, "kind", "shared") && is_in_the_way(job, lease))
			id_set_subtract(&cpus, &theirs);
	}
	return MAX(host_count_cores(job->host, &cpus), 1U);
}

/* Names the leases that are in the job's way. Returns a firm one among them, or NULL. */
static const json_t *say_neighbours(FILE *stream, const SampledJob *job, unsigned *ret_count)
{
	const json_t *lease, *firm = NULL;
	unsigned count = 0;
	size_t i;

	json_array_foreach(json_get(job->host->status, "leases"), i, lease) {
		if (!is_in_the_way(job, lease))
			continue;
		firm = json_has_text(lease, "kind", "firm") ? lease : firm;
		if (count++ < NEIGHBOURS_NAMED)
			fprintf(stream, "%s%s (%s %s)", count > 1 ? ", " : "; the rest went to ",
				json_get_string(lease, "name"), json_get_string(lease, "kind"),
				json_get_string(lease, "lease"));
	}
	if (count > NEIGHBOURS_NAMED)
		fprintf(stream, " and %u more", count - NEIGHBOURS_NAMED);
	*ret_count = count;
	return firm;
}

/* Against another user, only an administrator can raise a weight. */
static bool has_foreign_neighbour(const SampledJob *job)
{
	const json_t *lease;
	size_t i;

	json_array_foreach(json_get(job->host->status, "leases"), i, lease)
		if (is_in_the_way(job, lease) &&
		    json_get_integer(lease, "uid") != json_get_integer(job->lease, "uid"))
			return true;
	return false;
}

bool check_narrowed(const SampledJob *job, Finding *finding)
{
	unsigned best = json_get_integer(job->lease, "best_cores"), cores, neighbours;
	const json_t *firm;

	if (!job_is_placed(job) || job_is_background(job) ||
	    json_has_text(job->lease, "kind", "firm"))
		return false;
	cores = cores_left(job);
	/* A job that does not follow its lease can use only one core for each busy thread. */
	if (!json_array_size(json_get(job->lease, "follows")))
		best = MIN(best, job->busy_count);
	if (cores >= best || job->demand < FULL_SHARE * cores)
		return false;
	finding->harm = 1 - (double)cores / best;
	fprintf(finding->evidence,
		"numapin leaves it %u of the %u cores that it would have alone, and it keeps %s "
		"busy, "
		"so it loses up to %.0f%% of its speed",
		cores, best, cores == 1 ? "that one" : "them all", 100 * finding->harm);
	firm = say_neighbours(finding->evidence, job, &neighbours);
	if (firm)
		fprintf(finding->fix,
			"Give %s fewer --cores, or start it without a size, so that it takes "
			"turns. ",
			json_get_string(firm, "name"));
	else if (neighbours)
		fprintf(finding->fix,
			"Start the others with nice or --background, or raise its priority with "
			"%snumapin repin %d --weight %d. ",
			has_foreign_neighbour(job) ? sudo_for(0) : "", job_leased_pid(job),
			MIN(10 * (int)json_get_integer(job->lease, "weight_among_users"),
			    WEIGHT_MAX));
	else
		fputs("Programs without a lease, max-cores or a quota keep it from the rest. ",
		      finding->fix);
	fprintf(finding->fix,
		"A job that is started with --min-cores %u is never narrowed below that.", best);
	return true;
}
