#include "daemon/store/database.h"

#include <fcntl.h>
#include <limits.h>

#include "lib/file.h"
#include "lib/text.h"

#define APPLICATION_ID 0x6e70696e /* "npin" */
#define READ_PATIENCE_MS 10

/* Beside SQLite's own result codes. */
enum {
	RESULT_NEWER = -1,
	RESULT_EMPTY = -2,
	RESULT_OLDER = -3,
};

DEFINE_CLEANUP(sqlite3 *, sqlite3_close)

typedef struct Transaction {
	Database *database;
	DatabaseWork work;
	void *userdata;
	bool write;
	bool unlocked;
	int patience_ms;
	char path[PATH_MAX];
	bool emptied;     /* the file has lost all its bytes */
	int version;      /* as found */
	int system_errno; /* behind a failure, or 0 */
} Transaction;

static int read_pragma(sqlite3 *db, const char *sql, int *ret_value)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);

	if (r != SQLITE_OK)
		return r;
	r = sqlite3_step(statement);
	if (r != SQLITE_ROW)
		return r;
	*ret_value = sqlite3_column_int(statement, 0);
	return SQLITE_OK;
}

static int migrate(sqlite3 *db, const Schema *schema, int version)
{
	char stamp[96];

	for (; version < schema->version; version++) {
		int r = sqlite3_exec(db, schema->steps[version], NULL, NULL, NULL);

		/* A step that fails is no reason to take the file for damaged. */
		if (r != SQLITE_OK)
			return r == SQLITE_ERROR ? SQLITE_SCHEMA : r;
	}
	snprintf(stamp, sizeof(stamp), "PRAGMA application_id = %d; PRAGMA user_version = %d",
		 APPLICATION_ID, version);
	return sqlite3_exec(db, stamp, NULL, NULL, NULL);
}

static int check_version(Transaction *transaction, sqlite3 *db)
{
	const Schema *schema = transaction->database->schema;
	int application = 0, changes = 0, r;

	r = read_pragma(db, "PRAGMA user_version", &transaction->version);
	if (r != SQLITE_OK)
		return r;
	if (transaction->version > schema->version)
		return RESULT_NEWER;
	if (transaction->version == schema->version ||
	    (!transaction->write && schema->readable_from &&
	     transaction->version >= schema->readable_from))
		return SQLITE_OK;

	r = read_pragma(db, "PRAGMA application_id", &application);
	if (r == SQLITE_OK)
		r = read_pragma(db, "PRAGMA schema_version", &changes);
	if (r != SQLITE_OK)
		return r;
	if (transaction->version < 0 || (changes > 0 && application != APPLICATION_ID))
		return SQLITE_NOTADB;
	if (transaction->write)
		return migrate(db, schema, transaction->version);
	/* Even a reader initialises an emptied file, so that the loss is reported only once. */
	return transaction->version == 0 && !transaction->emptied ? RESULT_EMPTY : RESULT_OLDER;
}

static int open_file(const Transaction *transaction, sqlite3 **ret_db)
{
	char uri[3 * PATH_MAX + 32] = "file:";

	if (!transaction->unlocked)
		return sqlite3_open_v2(transaction->path, ret_db, SQLITE_OPEN_READWRITE, NULL);
	for (const char *c = transaction->path; *c; c++)
		text_append(uri, sizeof(uri), "%%%02x", (unsigned char)*c);
	text_append(uri, sizeof(uri), "?immutable=1");
	return sqlite3_open_v2(uri, ret_db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
}

/* Our SQL matches our schema, so SQLITE_ERROR means that a table is damaged. */
static bool is_damage(int result)
{
	return result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR;
}

static bool set_aside(const Transaction *transaction, sqlite3 *db)
{
	char aside[PATH_MAX + 32], journal[PATH_MAX + 32], journal_aside[PATH_MAX + 64];
	_cleanup_(closep) int fd = -1;
	int moved = 0;

	/* Another process may have seen the same damage, and begun a good file. */
	(void)sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	if (moved)
		return true;
	snprintf(aside, sizeof(aside), "%s.corrupt-XXXXXX", transaction->path);
	fd = mkostemp(aside, O_CLOEXEC);
	if (fd < 0)
		return false;
	snprintf(journal, sizeof(journal), "%s-journal", transaction->path);
	snprintf(journal_aside, sizeof(journal_aside), "%s-journal", aside);
	(void)rename(journal, journal_aside);
	if (rename(transaction->path, aside) < 0) {
		moved = errno == ENOENT;
		(void)unlink(aside);
		return moved;
	}
	error_format(&transaction->database->notice,
		     "the database was damaged, so a new one is begun; the old one is kept as %s",
		     aside);
	return true;
}

static int attempt(Transaction *transaction)
{
	_cleanup_(sqlite3_closep) sqlite3 *db = NULL;
	Database *database = transaction->database;
	int r = open_file(transaction, &db);
	bool refills;

	if (r == SQLITE_OK) {
		sqlite3_busy_timeout(db, transaction->patience_ms);
		/* A newer version might keep a write-ahead log, which is not ours to fold in. */
		sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
		/* However large a write is, the file stays whole until the commit. */
		r = sqlite3_exec(db,
				 transaction->write ? "PRAGMA cache_spill = 0; BEGIN IMMEDIATE"
						    : "BEGIN",
				 NULL, NULL, NULL);
	}
	if (r == SQLITE_OK)
		r = check_version(transaction, db);
	if (transaction->emptied && (r == SQLITE_OK || r == RESULT_OLDER) && !transaction->version)
		error_format(&database->notice,
			     "the database %s was empty, so a new one is begun; if it held "
			     "anything, it was truncated",
			     transaction->path);
	refills = r == SQLITE_OK && transaction->version == 0 && database->refill;
	if (refills)
		r = database->refill(db, transaction->userdata);
	if (r == SQLITE_OK)
		r = transaction->work(db, transaction->userdata);
	if (r == SQLITE_OK)
		r = sqlite3_exec(db, "COMMIT", NULL, NULL, NULL);
	if (r == SQLITE_OK) {
		database->refilled |= refills;
		return r;
	}
	transaction->system_errno = sqlite3_system_errno(db);
	(void)sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
	if (is_damage(r) && !transaction->unlocked && set_aside(transaction, db))
		return RESULT_EMPTY;
	return r;
}

static int explain(const Transaction *transaction, int result, Error *error)
{
	const char *cause = sqlite3_errstr(result);

	if (result == RESULT_NEWER)
		return error_set(error, -EPROTO,
				 "%s is from a newer numapin (schema %d, not %d) and is left "
				 "untouched: upgrade numapin, or use another state folder",
				 transaction->path, transaction->version,
				 transaction->database->schema->version);
	if (result == SQLITE_BUSY)
		cause = "another process keeps it locked";
	else if (result == SQLITE_FULL)
		cause = "the disk is full";
	else if (result == SQLITE_READONLY)
		cause = "it or its folder is read-only";
	else if (result == SQLITE_SCHEMA)
		cause = "its schema cannot be upgraded";
	else if (result == RESULT_EMPTY)
		cause = "it is damaged";
	else if ((result == SQLITE_IOERR || result == SQLITE_CANTOPEN) && transaction->system_errno)
		cause = strerror(transaction->system_errno);
	return error_set(error, -EIO, "cannot %s %s: %s", transaction->write ? "write" : "read",
			 transaction->path, cause);
}

static int find_path(Transaction *transaction, Error *error)
{
	const char *directory = transaction->database->directory;

	/* SQLite would take a relative name that starts with "file:" for a URI. */
	if (snprintf(transaction->path, sizeof(transaction->path), "%s%s/%s",
		     directory[0] == '/' ? "" : "./", directory,
		     transaction->database->name ?: DATABASE_NAME) >= PATH_MAX)
		return error_set(error, -EIO, "the name of the state folder is too long");
	return 0;
}

/* Returns whether there may be a file. */
static bool look_at_file(Transaction *transaction)
{
	struct stat status;

	transaction->emptied = false;
	if (stat(transaction->path, &status) < 0)
		return errno != ENOENT && errno != ENOTDIR;
	/* SQLite takes a file of one byte for an empty one. */
	transaction->emptied = S_ISREG(status.st_mode) && status.st_size <= 1;
	return true;
}

int database_read(Database *database, DatabaseWork work, void *userdata, Error *error)
{
	Transaction transaction = { database, work, userdata, .patience_ms = READ_PATIENCE_MS };
	int r = find_path(&transaction, error);

	if (r < 0)
		return r;
	if (!look_at_file(&transaction))
		return 0;
	r = attempt(&transaction);
	if (r == RESULT_OLDER) {
		transaction.write = true;
		r = attempt(&transaction);
	} else if (r == SQLITE_BUSY) {
		/*
		 * Read without the lock. A writer holds it mostly while it waits for the disk, and
		 * the file is consistent except during a few write calls. A torn read does little
		 * harm: the data is only advice, and each row is checked.
		 */
		transaction.unlocked = true;
		if (attempt(&transaction) == SQLITE_OK)
			return 1;
	}
	if (r == SQLITE_OK || r == RESULT_EMPTY || transaction.emptied)
		return r == SQLITE_OK;
	return explain(&transaction, r, error);
}

/* Gives the file its first page. */
static int write_header(Transaction *transaction, const char *path)
{
	_cleanup_(sqlite3_closep) sqlite3 *db = NULL;
	int r = sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE, NULL);

	if (r == SQLITE_OK)
		r = sqlite3_exec(db, "PRAGMA journal_mode = OFF; PRAGMA user_version = 0", NULL,
				 NULL, NULL);
	transaction->system_errno = sqlite3_system_errno(db);
	return r;
}

/*
 * Creates the file with mode 0600, since profiles hold users' command lines. It gets a header at
 * once, because an empty file would look like a truncated one.
 */
static int create_file(Transaction *transaction, Error *error)
{
	const char *directory = transaction->database->directory, *path = transaction->path;
	char draft[PATH_MAX + 32];
	int fd, r = directory_create(directory, 0700);

	if (r < 0)
		return error_set(error, -EIO, "cannot create %s: %s", directory, strerror(-r));
	snprintf(draft, sizeof(draft), "%s.new-XXXXXX", path);
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return error_set(error, -EIO, "cannot create %s: %m", path);
	close(fd);
	r = write_header(transaction, draft);
	/* NFS lacks RENAME_NOREPLACE, and FAT lacks link(). */
	if (r != SQLITE_OK)
		r = explain(transaction, r, error);
	else if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) < 0 &&
		 errno != EEXIST && link(draft, path) < 0 && errno != EEXIST)
		r = error_set(error, -EIO, "cannot create %s: %m", path);
	(void)unlink(draft);
	return r;
}

int database_write(Database *database, int patience_ms, DatabaseWork work, void *userdata,
		   Error *error)
{
	Transaction transaction = { database, work, userdata, .write = true,
				    .patience_ms = patience_ms };
	int result = RESULT_EMPTY, r = find_path(&transaction, error);

	if (r < 0)
		return r;
	/* The second round is for the new file, after a damaged one was set aside. */
	for (int round = 0; round < 2 && result == RESULT_EMPTY; round++) {
		r = look_at_file(&transaction) ? 0 : create_file(&transaction, error);
		if (r < 0)
			return r;
		result = attempt(&transaction);
	}
	return result == SQLITE_OK ? 0 : explain(&transaction, result, error);
}
