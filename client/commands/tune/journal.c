#include "client/commands/tune/journal.h"

#include <inttypes.h>
#include <sys/file.h>

#include "client/output/output.h"
#include "lib/file.h"
#include "lib/text.h"

#define JOURNAL_NAME "trials.jsonl"
#define COPY_TEXT(buffer, object, name)                                                            \
	snprintf((buffer), sizeof(buffer), "%s", json_get_string((object), (name)))

static int open_locked(Journal *journal, uint64_t key)
{
	_cleanup_(fclosep) FILE *stream = NULL;
	_cleanup_(freep) char *state = NULL;
	char path[PATH_MAX];
	int r = user_state_directory(&state);

	if (r < 0)
		return r;
	if (snprintf(journal->folder, sizeof(journal->folder), "%s/tune/%016" PRIx64, state, key) >=
	    (int)sizeof(journal->folder))
		return -ENAMETOOLONG;
	r = directory_create(journal->folder, 0700);
	if (r < 0)
		return r;
	snprintf(path, sizeof(path), "%s/" JOURNAL_NAME, journal->folder);
	stream = fopen(path, "a+e");
	if (!stream)
		return -errno;
	if (flock(fileno(stream), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return -EBUSY;
	journal->stream = TAKE_PTR(stream);
	return 0;
}

/* A line that a crash cut short costs that one trial. */
static void load(Journal *journal)
{
	_cleanup_(freep) char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, journal->stream) > 0) {
		json_t *entry = json_loads(line, 0, NULL);

		journal->count += json_array_append_new(journal->earlier, entry) == 0;
	}
}

static void start_anew(Journal *journal)
{
	_cleanup_(closedirp) DIR *folder = opendir(journal->folder);

	if (ftruncate(fileno(journal->stream), 0) < 0)
		warning("cannot empty the journal in %s: %m", journal->folder);
	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (startswith(entry->d_name, "trial-"))
			(void)unlinkat(dirfd(folder), entry->d_name, 0);
}

void journal_open(Journal *journal, uint64_t key, bool fresh)
{
	int r = open_locked(journal, key);

	journal->earlier = json_array();
	if (r >= 0 && !fresh)
		load(journal);
	if (r >= 0 && journal->count == 0)
		start_anew(journal);
	if (r >= 0)
		return;
	warning("this tune cannot be resumed if it is interrupted: %s%s",
		r == -EBUSY ? "the same one is running" : "cannot use the state folder: ",
		r == -EBUSY ? "" : strerror(-r));
	snprintf(journal->folder, sizeof(journal->folder), "%s/numapin-tune-XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(journal->folder))
		journal->folder[0] = '\0';
}

void journal_close(Journal *journal)
{
	fclosep(&journal->stream);
	json_decref(journal->earlier);
	/* The folder is removed only when it is empty. */
	if (journal->folder[0])
		(void)rmdir(journal->folder);
}

static json_t *setting_text(const TuneTrial *trial)
{
	char text[4 * AXES_MAX + 32] = "";

	text_append(text, sizeof(text), "%s %u", trial->confirming ? "confirm" : "search",
		    trial->setting.size);
	ARRAY_FOREACH(choice, trial->setting.choice, AXES_MAX)
		text_append(text, sizeof(text), " %u", *choice);
	return json_string(text);
}

bool journal_recall(Journal *journal, TuneTrial *trial)
{
	_cleanup_(json_decrefp) json_t *wanted = setting_text(trial);
	const json_t *entry;
	size_t index;

	json_array_foreach(journal->earlier, index, entry) {
		if (!json_equal(json_get(entry, "setting"), wanted))
			continue;
		trial->resumed = true;
		trial->speed = json_get_number(entry, "speed");
		trial->seconds = json_get_number(entry, "seconds");
		trial->startup = json_get_number(entry, "startup");
		for (size_t i = 0; i < LIMITS_MAX; i++)
			trial->limits[i] =
				json_number_value(json_array_get(json_get(entry, "limits"), i));
		COPY_TEXT(trial->cpus, entry, "cpus");
		COPY_TEXT(trial->failure, entry, "failure");
		COPY_TEXT(trial->log, entry, "log");
		json_array_remove(journal->earlier, index);
		return true;
	}
	return false;
}

void journal_name_log(const Journal *journal, TuneTrial *trial)
{
	if (journal->folder[0])
		snprintf(trial->log, sizeof(trial->log), "%s/trial-%u.log", journal->folder,
			 journal->count + 1);
}

void journal_add(Journal *journal, const TuneTrial *trial, size_t limit_count)
{
	_cleanup_(json_decrefp) json_t *entry = json_pack(
		"{so sf sf sf ss so so}", "setting", setting_text(trial), "speed", trial->speed,
		"seconds", trial->seconds, "startup", trial->startup, "cpus", trial->cpus,
		"failure", json_text(trial->failure), "log", json_text(trial->log));

	if (limit_count > 0)
		json_object_set_new(entry, "limits", trial_limits_to_json(trial, limit_count));
	journal->count++;
	if (!journal->stream)
		return;
	fputc('\n', journal->stream);
	if (json_dumpf(entry, journal->stream, JSON_COMPACT) < 0 || fflush(journal->stream) != 0)
		warning("cannot keep the trial in %s: %m", journal->folder);
}

void journal_finish(Journal *journal)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" JOURNAL_NAME, journal->folder);
	if (journal->stream)
		(void)unlink(path);
}
