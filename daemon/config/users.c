/* The users and groups that the settings name, as numbers, so that no call waits for a lookup. */
#include <grp.h>
#include <pwd.h>

#include "daemon/base/log.h"
#include "daemon/config/config.h"
#include "lib/parse.h"

static bool look_up(const char *name, bool is_group, unsigned *ret_id)
{
	const struct passwd *user;
	const struct group *group;

	if (parse_unsigned(name, 0, UINT32_MAX - 1, ret_id) == 0)
		return true;
	user = is_group ? NULL : getpwnam(name);
	group = is_group ? getgrnam(name) : NULL;
	if (user || group)
		*ret_id = user ? user->pw_uid : group->gr_gid;
	return user || group;
}

int config_resolve_admin_group(Config *config, Error *error)
{
	if (config->admin_group && !look_up(config->admin_group, true, &config->admin_gid))
		return error_set(error, -EINVAL, "the admin-group %s does not exist",
				 config->admin_group);
	return 0;
}

static int resolve_pool(PoolConfig *pool)
{
	_cleanup_(freep) char *copy = strdup(pool->users ?: "");
	char *rest = copy;

	for (const char *word; (word = strsep(&rest, " ")) && word[0];) {
		PoolUser user = { .group = word[0] == '@' };

		if (!look_up(word + user.group, user.group, &user.id))
			log_message(LOG_WARNING, "pool %s names %s, who does not exist", pool->name,
				    word);
		else if (ARRAY_APPEND(pool->resolved, pool->resolved_count, user) < 0)
			return -ENOMEM;
	}
	return copy ? 0 : -ENOMEM;
}

int config_resolve_users(Config *config, Error *error)
{
	int r = config_resolve_admin_group(config, error);

	for (size_t i = 0; r >= 0 && i < config->pool_count; i++)
		r = resolve_pool(&config->pools[i]);
	return r;
}
