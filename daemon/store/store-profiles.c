/* The store's operations on profiles. */
#include "daemon/store/operation.h"

const Profiles *store_profiles(Store *store)
{
	return &store->profiles;
}

static void copy_column(sqlite3_stmt *statement, int column, char *buffer, size_t size)
{
	snprintf(buffer, size, "%s", column_text(statement, column));
}

int profile_table_load(sqlite3 *db, Profiles *profiles)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db, "SELECT * FROM profiles", -1, &statement, NULL);

	if (r != SQLITE_OK)
		return r;
	profiles_clear(profiles);
	while ((r = sqlite3_step(statement)) == SQLITE_ROW) {
		Profile profile = { .uid = (uid_t)sqlite3_column_int64(statement, 0) };

		copy_column(statement, 1, profile.name, sizeof(profile.name));
		copy_column(statement, 2, profile.fingerprint, sizeof(profile.fingerprint));
		copy_column(statement, 3, profile.command_key, sizeof(profile.command_key));
		copy_column(statement, 4, profile.program_key, sizeof(profile.program_key));
		if (!ARRAY_GROW(profiles->items, profiles->count))
			return SQLITE_NOMEM;
		profile.body = strdup(column_text(statement, 5));
		if (!profile.body)
			return SQLITE_NOMEM;
		profiles->items[profiles->count++] = profile;
	}
	return r == SQLITE_DONE ? SQLITE_OK : r;
}

int profile_table_save(sqlite3 *db, const Profiles *profiles)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db, "REPLACE INTO profiles VALUES (?, ?, ?, ?, ?, ?)", -1,
				   &statement, NULL);

	for (size_t i = 0; i < profiles->count && r == SQLITE_OK; i++) {
		const Profile *profile = &profiles->items[i];

		sqlite3_bind_int64(statement, 1, profile->uid);
		sqlite3_bind_text(statement, 2, profile->name, -1, SQLITE_STATIC);
		sqlite3_bind_text(statement, 3, profile->fingerprint, -1, SQLITE_STATIC);
		sqlite3_bind_text(statement, 4, profile->command_key, -1, SQLITE_STATIC);
		sqlite3_bind_text(statement, 5, profile->program_key, -1, SQLITE_STATIC);
		sqlite3_bind_text(statement, 6, profile->body, -1, SQLITE_STATIC);
		r = statement_run(statement);
	}
	return r;
}

static int save(sqlite3 *db, void *userdata)
{
	return profile_table_save(db, &((Operation *)userdata)->profiles);
}

static void saved(Operation *operation)
{
	if (operation->result >= 0)
		operation->result =
			profiles_put_all(&operation->store->profiles, &operation->profiles);
	operation->count = operation->profiles.count;
}

int store_save_profiles(Store *store, const Profiles *profiles, StoreDone done, void *userdata)
{
	static const OperationKind kind = { COMMAND_PATIENCE_MS, save, saved };
	Operation draft = { .kind = &kind };

	if (profiles_put_all(&draft.profiles, profiles) < 0) {
		profiles_clear(&draft.profiles);
		return -ENOMEM;
	}
	return operation_start(store, &draft, done, userdata);
}

size_t store_count_profiles(const Store *store, uid_t uid)
{
	const Operation *operation;
	size_t count = 0;

	ARRAY_FOREACH(profile, store->profiles.items, store->profiles.count)
		count += profile->uid == uid;
	TAILQ_FOREACH(operation, &store->operations, link)
		ARRAY_FOREACH(profile, operation->profiles.items, operation->profiles.count)
			count += profile->uid == uid;
	return count;
}

static int forget(sqlite3 *db, void *userdata)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	const Operation *operation = userdata;
	int r = sqlite3_prepare_v2(db, "DELETE FROM profiles WHERE uid = ? AND ? IN ('', name)", -1,
				   &statement, NULL);

	if (r != SQLITE_OK)
		return r;
	sqlite3_bind_int64(statement, 1, operation->uid);
	sqlite3_bind_text(statement, 2, operation->name, -1, SQLITE_STATIC);
	return statement_run(statement);
}

static void forgotten(Operation *operation)
{
	if (operation->result >= 0)
		operation->count = profiles_remove(&operation->store->profiles, operation->uid,
						   operation->name);
}

int store_forget_profiles(Store *store, uid_t uid, const char *name, StoreDone done, void *userdata)
{
	static const OperationKind kind = { COMMAND_PATIENCE_MS, forget, forgotten };
	Operation draft = { .kind = &kind, .uid = uid };

	snprintf(draft.name, sizeof(draft.name), "%s", name);
	return operation_start(store, &draft, done, userdata);
}
