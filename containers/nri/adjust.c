#include "containers/nri/adjust.h"

#include "containers/lease.h"
#include "containers/nri/ttrpc.h"

#define HOOK_WORDS_MAX 4

/* A name that begins with a dash removes the variable. */
static json_t *list_pairs(const json_t *changes)
{
	json_t *pairs = json_array(), *change;
	const char *name;

	json_object_foreach((json_t *)changes, name, change) {
		json_t *value = json_array_get(change, 1);

		json_array_append_new(
			pairs, json_pack("[s+,O]", json_is_null(value) ? "-" : "", name, value));
	}
	return pairs;
}

static char *text_at(const json_t *array, size_t index)
{
	return (char *)json_string_value(json_array_get(array, index)) ?: "";
}

static size_t list_words(const json_t *array, char *words[static HOOK_WORDS_MAX])
{
	for (size_t i = 0; i < HOOK_WORDS_MAX; i++)
		words[i] = text_at(array, i);
	return MIN(json_array_size(array), HOOK_WORDS_MAX);
}

static int pack_with_variables(Nri__Adjustment *message, const json_t *changes,
			       ProtobufCBinaryData *ret_reply)
{
	_cleanup_(json_decrefp) json_t *listed = list_pairs(changes);
	size_t count = json_array_size(listed);
	_cleanup_(freep) Nri__Pair *pairs = calloc(count + 1, sizeof(*pairs));
	_cleanup_(freep) Nri__Pair **env = calloc(count + 1, sizeof(Nri__Pair *));
	Nri__Created created = NRI__CREATED__INIT;

	if (!pairs || !env)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		env[i] = &pairs[i];
		nri__pair__init(env[i]);
		env[i]->key = text_at(json_array_get(listed, i), 0);
		env[i]->value = text_at(json_array_get(listed, i), 1);
	}
	message->env = env;
	message->n_env = count;
	created.adjustment = message;
	return protobuf_pack(&created.base, ret_reply);
}

int adjustment_pack(const Adjustment *adjustment, const json_t *changes,
		    ProtobufCBinaryData *ret_reply)
{
	static char *options[] = { MOUNT_OPTIONS };
	/* NRI has no event for a start that fails, and kubelet keeps the failed container. */
	_cleanup_(json_decrefp) json_t *release =
		adjustment->lease ? container_lease_hook(VERB_RELEASE, adjustment->lease) : NULL;
	Nri__Adjustment message = NRI__ADJUSTMENT__INIT;
	Nri__PlatformAdjustment platform = NRI__PLATFORM_ADJUSTMENT__INIT;
	Nri__Resources resources = NRI__RESOURCES__INIT;
	Nri__Cpu cpu = NRI__CPU__INIT;
	Nri__Hooks hooks = NRI__HOOKS__INIT;
	Nri__Hook hook = NRI__HOOK__INIT;
	Nri__Mount mounts[ELEMENTSOF(adjustment->mounts)], *listed[ELEMENTSOF(mounts)];
	char *args[HOOK_WORDS_MAX], *env[HOOK_WORDS_MAX];

	for (size_t i = 0; i < adjustment->mount_count; i++) {
		listed[i] = &mounts[i];
		nri__mount__init(listed[i]);
		mounts[i].destination = (char *)adjustment->mounts[i].destination;
		mounts[i].source = (char *)adjustment->mounts[i].source;
		mounts[i].type = "bind";
		mounts[i].options = options;
		mounts[i].n_options = ELEMENTSOF(options);
	}
	message.mounts = listed;
	message.n_mounts = adjustment->mount_count;

	cpu.cpus = (char *)adjustment->cpus;
	cpu.mems = (char *)adjustment->mems;
	resources.cpu = &cpu;
	platform.resources = &resources;
	message.platform = cpu.cpus || cpu.mems ? &platform : NULL;

	hook.path = (char *)json_get_string(release, "path");
	hook.args = args;
	hook.n_args = list_words(json_get(release, "args"), args);
	hook.env = env;
	hook.n_env = list_words(json_get(release, "env"), env);
	hooks.poststop = &hook;
	message.hooks = release ? &hooks : NULL;
	return pack_with_variables(&message, changes, ret_reply);
}
