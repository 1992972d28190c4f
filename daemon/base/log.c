#include "daemon/base/log.h"

#include <sys/stat.h>
#include <sys/uio.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>

#include "lib/text.h"

#define FIELDS_MAX 16

/* A process has one log. */
static bool to_journal;
static int least_priority = LOG_INFO;

static bool stderr_is_journal(void)
{
	char expected[64];
	struct stat status;

	if (fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(expected, sizeof(expected), "%ju:%ju", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	return streq(getenv("JOURNAL_STREAM") ?: "", expected);
}

void log_setup(bool quiet)
{
	to_journal = !quiet && stderr_is_journal();
	least_priority = quiet ? LOG_ERR : LOG_INFO;
}

static struct iovec field_of(const char *text)
{
	return (struct iovec){ (void *)text, strlen(text) };
}

static int send_to_journal(int priority, const char *const *fields, const char *text)
{
	struct iovec vector[FIELDS_MAX];
	char level[16], message[2048];
	int count = 0;

	snprintf(level, sizeof(level), "PRIORITY=%d", priority);
	snprintf(message, sizeof(message), "MESSAGE=%s", text);
	vector[count++] = field_of(message);
	vector[count++] = field_of(level);
	vector[count++] = field_of("SYSLOG_IDENTIFIER=numapind");
	for (; fields && *fields && count < FIELDS_MAX; fields++)
		vector[count++] = field_of(*fields);
	return sd_journal_sendv(vector, count);
}

void log_fields(int priority, const char *const *fields, const char *format, ...)
{
	_cleanup_(freep) char *escaped = NULL;
	char text[1024];

	if (priority > least_priority)
		return;
	FORMAT_INTO(text, format);
	escaped = text_escape(text);
	if (escaped && (!to_journal || send_to_journal(priority, fields, escaped) < 0))
		fprintf(stderr, "numapind: %s\n", escaped);
}

void log_last_words(const Error *error, int code)
{
	_cleanup_(freep) char *escaped = NULL;
	char text[1024];

	snprintf(text, sizeof(text), "%s%s%s", error_message(error, code),
		 error->hint[0] ? "; " : "", error->hint);
	escaped = text_escape(text);
	if (escaped)
		fprintf(stderr, "%s%s\n", to_journal ? SD_ERR : "numapind: ", escaped);
}
