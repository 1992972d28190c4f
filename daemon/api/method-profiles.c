/* Each user has profiles of their own, and nobody sees another's. */
#include "daemon/api/interface.h"
#include "daemon/api/methods.h"
#include "daemon/api/store-call.h"

/* "" where the call names none. */
static int read_name(const Call *call, const char **ret_name, Error *error)
{
	const Profiles *profiles = store_profiles(call->api->store);
	const char *name = "";
	int r = json_read_string(call->parameters, "name", &name, error);

	*ret_name = name;
	if (r <= 0)
		return r;
	ARRAY_FOREACH(profile, profiles->items, profiles->count)
		if (profile->uid == call->peer->uid && streq(profile->name, name))
			return 0;
	return error_set(error, -ENOENT,
			 "you have no profile \"%.128s\"; numapin profiles lists yours", name);
}

static json_t *describe_damaged(const Profile *profile)
{
	char text[PROFILE_NAME_MAX + 96];

	snprintf(text, sizeof(text),
		 "profile %s is damaged, and left out: tune it again, or forget it", profile->name);
	return json_text(text);
}

int method_list_profiles(Call *call, Error *error)
{
	Store *store = call->api->store;
	const Profiles *profiles = store_profiles(store);
	const char *name;
	json_t *list, *notes;
	int r;

	if (store_is_unreadable(store))
		return error_set(error, -EIO, "%s", store_problem(store));
	r = read_name(call, &name, error);
	if (r < 0)
		return r;
	list = json_array();
	notes = store_notes(store);
	ARRAY_FOREACH(profile, profiles->items, profiles->count)
		if (profile->uid == call->peer->uid && (!name[0] || streq(profile->name, name)) &&
		    json_array_append_new(list, profile_parse(profile, NULL)) < 0)
			json_array_append_new(notes, describe_damaged(profile));
	return call_reply(call,
			  json_pack("{ss so so}", "fingerprint", call->api->topology->fingerprint,
				    "profiles", list, "notes", notes));
}

static int too_many(Error *error)
{
	return error_set(error, -EDQUOT,
			 "a user may keep %d profiles; numapin profiles forget makes room",
			 PROFILES_PER_USER);
}

/* Takes over `reply`. */
static int save(Call *call, const Profiles *profiles, json_t *reply, const char *counter,
		Error *error)
{
	Store *store = call->api->store;
	size_t count = store_count_profiles(store, call->peer->uid);
	int r;

	ARRAY_FOREACH(profile, profiles->items, profiles->count)
		count += !profiles_find(store_profiles(store), profile);
	r = count > PROFILES_PER_USER ? too_many(error) : store_call_require_folder(call, error);
	if (r < 0) {
		json_decref(reply);
		return r;
	}
	return store_call_wait(call, store_save_profiles(store, profiles, store_call_done, call),
			       reply, counter);
}

int method_save_profile(Call *call, Error *error)
{
	_cleanup_(profiles_clear) Profiles profiles = {};
	json_t *object = json_get(call->parameters, "profile");
	int r;

	json_object_set_new(object, "fingerprint", json_string(call->api->topology->fingerprint));
	r = profiles_put_json(&profiles, object, call->peer->uid, false, error);
	return r < 0 ? r : save(call, &profiles, json_object(), "saved", error);
}

/* Whether importing it would replace one that was tuned here. */
static bool is_taken(Store *store, const Profile *profile)
{
	const Profile *old = profiles_find(store_profiles(store), profile);
	_cleanup_(json_decrefp) json_t *object = old ? profile_parse(old, NULL) : NULL;

	return object && !json_get_boolean(object, "imported");
}

int method_import_profiles(Call *call, Error *error)
{
	_cleanup_(profiles_clear) Profiles given = {}, taken = {};
	_cleanup_(json_decrefp) json_t *notes = json_array(), *unknown = NULL;
	const char *own = call->api->topology->fingerprint;
	json_t *list = json_get(call->parameters, "profiles"), *object;
	size_t index;

	if (!json_is_array(list))
		return error_set(error, -EINVAL, "\"profiles\" must be an array");
	if (json_array_size(list) > PROFILES_PER_USER)
		return too_many(error);
	interface_collect_unknown("Profile", list, 0, &unknown);
	json_array_foreach(list, index, object) {
		Error cause = {};
		int r;

		if (!json_get(object, "fingerprint"))
			json_object_set_new(object, "fingerprint", json_string(own));
		r = profiles_put_json(&given, object, call->peer->uid, true, &cause);
		if (r < 0) {
			error_format(error, "profile %zu: %s", index + 1, error_message(&cause, r));
			interface_hint_unknown(unknown, error);
			return r;
		}
	}
	interface_note_unknown(unknown, notes);
	store_note_left_out(notes, json_array_size(list) - given.count,
			    "a later entry has the same name");
	ARRAY_FOREACH(profile, given.items, given.count) {
		const char *remark = NULL;

		if (!streq(profile->fingerprint, own))
			remark = "was tuned on another kind of host";
		if (is_taken(call->api->store, profile))
			remark = "is skipped: you tuned one of that name, so forget that first";
		else if (profiles_put(&taken, profile) < 0)
			return -ENOMEM;
		if (remark)
			json_array_append_new(notes,
					      json_sprintf("profile %s %s", profile->name, remark));
	}
	return save(call, &taken, json_pack("{sO}", "notes", notes), "imported", error);
}

int method_forget_profiles(Call *call, Error *error)
{
	const char *name;
	bool all = false;
	int r;

	r = read_name(call, &name, error);
	if (r >= 0)
		r = json_read_boolean(call->parameters, "all", &all, error);
	if (r < 0)
		return r;
	if (all == (name[0] != '\0'))
		return error_set(error, -EINVAL, "name one profile to forget, or else say all");
	r = store_forget_profiles(call->api->store, call->peer->uid, name, store_call_done, call);
	return store_call_wait(call, r, json_object(), "forgotten");
}
