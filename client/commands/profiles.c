/* numapin profiles: the winners that tune has stored. */
#include "client/calls/exchange.h"
#include "client/job/profile.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "lib/clock.h"
#include "lib/text.h"

static const char *applies(const json_t *profile, const json_t *reply)
{
	if (!json_has_text(profile, "fingerprint", json_get_string(reply, "fingerprint")))
		return "if named (other host)";
	return json_get_boolean(profile, "imported") ? "if named (imported)" : "by itself";
}

static void print_table(const json_t *reply)
{
	_cleanup_(table_clear) Table table = { "NAME\tSETTING\t>SPEED-UP\tAPPLIES\tCOMMAND" };
	const json_t *profile;
	size_t index;

	json_array_foreach(json_get(reply, "profiles"), index, profile) {
		table_add(&table, "%s", json_get_string(profile, "name"));
		table_add(&table, "%s", PROFILE_TEXT(profile));
		table_add(&table, json_get(profile, "speedup") ? "%.2fx" : "-",
			  json_get_number(profile, "speedup"));
		table_add(&table, "%s", applies(profile, reply));
		table_add(&table, "%s", json_get_string(profile, "command"));
	}
	if (table.cell_count > 0)
		table_print(&table);
	else
		puts("You have no profiles: numapin tune -- COMMAND makes one.");
}

static void print_field(const char *label, const char *text)
{
	if (!text[0])
		return;
	printf("%-13s", label);
	text_print(stdout, text);
	putchar('\n');
}

static void print_details(const json_t *reply)
{
	const json_t *profile;
	size_t index;

	json_array_foreach(json_get(reply, "profiles"), index, profile) {
		time_t when = (time_t)(json_get_integer(profile, "measured_at") / USEC_PER_SEC);
		char date[64] = "";
		struct tm fields;

		if (index > 0)
			putchar('\n');
		print_field("Name", json_get_string(profile, "name"));
		print_field("Command", json_get_string(profile, "command"));
		print_field("Folder", json_get_string(profile, "directory"));
		print_field("Goal", json_get_string(profile, "goal"));
		print_field("Setting", PROFILE_TEXT(profile));
		if (json_get(profile, "speedup"))
			printf("%-13s%.2fx\n", "Speed-up", json_get_number(profile, "speedup"));
		if (when > 0 && localtime_r(&when, &fields))
			strftime(date, sizeof(date), "%F %R", &fields);
		print_field("Tuned", date);
		print_field("Fingerprint", json_get_string(profile, "fingerprint"));
		print_field("Applies", applies(profile, reply));
	}
}

/* `name` NULL is every one. */
static json_t *filter_of(const char *name)
{
	return json_pack("{so}", "name", json_text(name));
}

static int show(const char *name, bool json, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	int r = exchange_list(&profile_collection, filter_of(name), &reply, error);

	if (r >= 0)
		(json ? print_json : name ? print_details : print_table)(reply);
	return r;
}

static int run(const Arguments *arguments, Error *error)
{
	bool json = arguments_get(arguments, "json"), all = arguments_get(arguments, "all");
	size_t count = arguments->word_count;
	char **words = arguments->words;
	const char *verb = words[0] ?: "list";

	if (streq(verb, "list") && count <= 1)
		return show(NULL, json, error);
	if (streq(verb, "show") && count == 2)
		return show(words[1], json, error);
	if (streq(verb, "export") && count >= 2)
		return exchange_export(&profile_collection, arguments, filter_of(words[2]), error);
	if (streq(verb, "import") && count == 2)
		return exchange_import(&profile_collection, arguments, error);
	if (streq(verb, "forget") && count <= 2)
		return exchange_forget(
			&profile_collection, arguments,
			json_pack("{so sb}", "name", json_text(words[1]), "all", all), error);
	return error_set(error, -EINVAL, "profiles takes one of %s", arguments->command->operands);
}

const Command command_profiles = {
	.name = "profiles",
	.operands = "[list | show NAME | export FILE [NAME] | import FILE | forget NAME]",
	.summary = "list, show, export, import or forget the results of tune",
	.options =
		(const Option[]){
			{ "all", NULL, "with forget: all of yours" },
			{ OPTION_JSON },
			{},
		},
	.verbs = "list|show|export|import|forget",
	.words_max = 3,
	.run = run,
};
