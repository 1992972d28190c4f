/* What the table has no column for: following, shrinking, loans and advice. */
#include "client/commands/status/view.h"
#include "client/observe/members.h"
#include "client/output/drawing.h"
#include "lib/text.h"

typedef struct Remarks {
	const StatusView *view;
	const json_t *lease;
	char letter;
	bool begun;
} Remarks;

static void _printf_(2) remark(Remarks *remarks, const char *format, ...)
{
	char text[512];

	FORMAT_INTO(text, format);
	printf("%s%c ", remarks->begun ? "" : "\n", remarks->letter);
	text_print(stdout, text);
	putchar('\n');
	remarks->begun = true;
}

static void remark_on_loans(Remarks *remarks)
{
	const json_t *lease = remarks->lease, *owner;
	IdSet borrowed = json_get_id_set(lease, "borrowed_cpus"), unowned = borrowed;
	size_t i;

	json_array_foreach(remarks->view->leases, i, owner) {
		IdSet lent = json_get_id_set(owner, "cpus");

		id_set_intersect(&lent, &borrowed);
		if (id_set_is_empty(&lent) || json_has_text(owner, "kind", "shared") ||
		    !streq(json_get_string(owner, "parent"), json_get_string(lease, "parent")))
			continue;
		id_set_subtract(&unowned, &lent);
		remark(remarks, "borrows %s from %c", CPUS_TEXT(&lent), view_letter(i));
	}
	if (!id_set_is_empty(&unowned))
		remark(remarks, "runs on the free %s", CPUS_TEXT(&unowned));
	if (!json_get(lease, "fallback_cpus"))
		return;
	borrowed = json_get_id_set(lease, "fallback_cpus");
	if ((json_array_size(json_get(lease, "follows")) || json_get(lease, "follow_stopped_by")) &&
	    !json_get_integer(lease, "fixed_threads") &&
	    !json_get_boolean(remarks->view->status, "embedded"))
		remark(remarks, "has no core left, and waits between its operations");
	else
		remark(remarks, "has no core left, and keeps %s beside other jobs",
		       CPUS_TEXT(&borrowed));
}

static void remark_on_weight(Remarks *remarks)
{
	const json_t *lease = remarks->lease, *source;
	int weight = (int)json_get_integer(lease, "weight");
	int among_users = (int)json_get_integer(lease, "weight_among_users");
	char text[128] = "";
	size_t i;

	json_array_foreach(json_get(lease, "weight_from"), i, source) {
		const char *name = json_string_value(source) ?: "";

		text_append(text, sizeof(text), "%s%s", i ? " and " : "",
			    streq(name, "option")   ? "--weight"
			    : streq(name, "cgroup") ? "its cgroup"
						    : name);
	}
	if (among_users != weight)
		text_append(text, sizeof(text), "; beside other users it is %d", among_users);
	if (i > 0 && !json_has_text(lease, "kind", "background"))
		remark(remarks, "has weight %d, from %s", weight, text);
}

static void remark_on(Remarks *remarks)
{
	const json_t *lease = remarks->lease;
	IdSet borrowed = json_get_id_set(lease, "borrowed_cpus");

	if (json_get(lease, "follow_stopped_by"))
		remark(remarks, "does not follow its lease: " FOLLOW_STOPPED_FORMAT,
		       json_get_string(lease, "follow_stopped_by"));
	else if (json_array_size(json_get(lease, "follows")))
		remark(remarks, "follows its lease: %s", FOLLOWS_TEXT(lease));
	if (json_get_boolean(lease, "bare"))
		remark(remarks, "was started during a pause, and is not placed until its restart");
	remark_on_weight(remarks);
	if (status_is_shrunk(lease))
		remark(remarks, "is shrunk to %d of its %d cores; its floor is %d",
		       (int)json_get_integer(lease, "cores"),
		       (int)json_get_integer(lease, "peak_cores"),
		       (int)json_get_integer(lease, "min_cores"));
	else if (status_lacks_cores(lease))
		remark(remarks, "has %d of the %d cores that suit it",
		       (int)json_get_integer(lease, "cores"),
		       (int)json_get_integer(lease, "best_cores"));
	if (json_has_text(lease, "kind", "background"))
		remark_on_loans(remarks);
	else if (!id_set_is_empty(&borrowed))
		remark(remarks, "may also run on %s", CPUS_TEXT(&borrowed));
	borrowed = json_get_id_set(lease, "bound_cpus");
	if (!id_set_is_empty(&borrowed))
		remark(remarks, "has bound itself to %s", CPUS_TEXT(&borrowed));
	if (json_get(lease, "better_node"))
		remark(remarks, "would get more cores with: numapin " BETTER_NODE_COMMAND,
		       status_member(lease, 0), (int)json_get_integer(lease, "better_node"));
}

void print_remarks(const StatusView *view)
{
	Remarks remarks = { view };
	size_t i;

	json_array_foreach(view->leases, i, remarks.lease) {
		remarks.letter = view_letter(i);
		remark_on(&remarks);
	}
}
