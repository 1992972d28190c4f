#include "containers/nri/plugin.h"

#include "client/output/output.h"
#include "containers/changes.h"
#include "containers/lease.h"
#include "containers/nri/adjust.h"
#include "containers/nri/pod.h"

#define SERVICE_PREFIX "nri.pkg.api.v1alpha1."

enum {
	EVENT_CREATE = 4,
	EVENT_START = 6,
	EVENT_STOP = 10,
	EVENT_REMOVE = 11,
};
#define EVENT_BIT(event) (1 << ((event)-1))

#define STATE_STOPPED 4

/* gRPC's codes. After the second, containerd falls back to an older method. */
#define STATUS_REFUSED 9
#define STATUS_UNIMPLEMENTED 12

void plugin_clear(Plugin *plugin)
{
	ttrpc_input_clear(&plugin->input);
	varlink_buffer_clear(&plugin->output);
	running_clear(&plugin->running);
	varlink_buffer_clear(&plugin->listed);
}

static int on_configure(Plugin *plugin, const void *unused, ProtobufCBinaryData *ret_reply,
			Error *error)
{
	Nri__Configured reply = NRI__CONFIGURED__INIT;

	/* Not updates: a cpuset from kubelet stands, and the service keeps a lease inside it. */
	reply.events = EVENT_BIT(EVENT_CREATE) | EVENT_BIT(EVENT_START) | EVENT_BIT(EVENT_STOP) |
		       EVENT_BIT(EVENT_REMOVE);
	return protobuf_pack(&reply.base, ret_reply);
}

static void take_over(Plugin *plugin, const json_t *pod, const Nri__Container *described)
{
	_cleanup_(container_clear) Container container = {};
	Error error = {};
	int r;

	if (!pod || described->state == STATE_STOPPED)
		return;
	r = pod_read_container(pod, described, true, &container, &error);
	if (r < 0)
		warning("%s runs without a lease: %s", container.name, error_message(&error, r));
	if (r > 0)
		running_add(&plugin->running, &container, &(Adjustment){}, (pid_t)described->pid);
}

/* It calls nobody, so that a node with any number of containers is answered in time. */
static int take_over_all(Plugin *plugin)
{
	_cleanup_(protobuf_freep) Nri__Synchronize *all =
		nri__synchronize__unpack(NULL, plugin->listed.size, (uint8_t *)plugin->listed.data);
	_cleanup_(json_decrefp) json_t *pods = json_object();

	if (!all)
		return -EBADMSG;
	for (size_t i = 0; i < all->n_pods; i++)
		json_object_set_new(pods, all->pods[i]->id, pod_summary(all->pods[i]));
	for (size_t i = 0; i < all->n_containers; i++)
		take_over(plugin, json_get(pods, all->containers[i]->pod), all->containers[i]);
	varlink_buffer_clear(&plugin->listed);
	plugin->synchronized = true;
	return 0;
}

/* A container may come in an earlier part than its pod. */
static int on_synchronize(Plugin *plugin, const void *message, ProtobufCBinaryData *ret_reply,
			  Error *error)
{
	const Nri__Synchronize *part = message;
	Nri__Synchronized reply = NRI__SYNCHRONIZED__INIT;
	ProtobufCBinaryData bytes;
	int r = protobuf_pack(&part->base, &bytes);

	if (r < 0)
		return r;
	r = varlink_buffer_append(&plugin->listed, bytes.data, bytes.len);
	free(bytes.data);
	if (r >= 0 && !part->more)
		r = take_over_all(plugin);
	reply.more = part->more;
	return r < 0 ? r : protobuf_pack(&reply.base, ret_reply);
}

static int place(Plugin *plugin, Container *container, Adjustment *adjustment, Error *error)
{
	int r = container_place(container, adjustment, error);
	const json_t *placement = adjustment->placement;

	if (r < 0)
		return r;
	running_add(&plugin->running, container, adjustment, 0);
	if (placement && !adjustment->mems && !json_has_text(placement, "mem_policy", "local"))
		note("%s has local memory: NRI cannot set the policy %s", container->name,
		     json_get_string(placement, "mem_policy"));
	return 0;
}

static int on_create(Plugin *plugin, const void *message, ProtobufCBinaryData *ret_reply,
		     Error *error)
{
	const Nri__Subject *subject = message;
	_cleanup_(json_decrefp) json_t *pod = NULL, *before = NULL, *changes = NULL;
	_cleanup_(adjustment_clear) Adjustment adjustment = {};
	_cleanup_(container_clear) Container container = {};
	int r;

	if (!subject->pod || !subject->container)
		return 0;
	pod = pod_summary(subject->pod);
	r = pod_read_container(pod, subject->container, false, &container, error);
	before = json_copy(container.variables);
	if (r == 0 && container.asks) {
		warning("%s gets no lease: kubelet lends it CPUs that are not its own; give it "
			"whole CPUs in a Guaranteed pod",
			container.name);
		/* It would pass for the sign of a lease when the plugin restarts. */
		json_object_del(container.variables, "NUMAPIN_CPUS");
	}
	if (r >= 0)
		r = r ? place(plugin, &container, &adjustment, error)
		      : container_set_counts(&container);
	if (r < 0) {
		warning("%s is refused: %s", container.name, error_message(error, r));
		return r;
	}
	changes = changes_between(before, container.variables);
	return adjustment_pack(&adjustment, changes, ret_reply);
}

static int on_stop(Plugin *plugin, const void *message, ProtobufCBinaryData *ret_reply,
		   Error *error)
{
	const Nri__Subject *subject = message;

	if (subject->container)
		running_remove(&plugin->running, subject->container->id);
	return 0;
}

static int on_state_change(Plugin *plugin, const void *message, ProtobufCBinaryData *ret_reply,
			   Error *error)
{
	const Nri__StateChange *change = message;
	const Nri__Container *container = change->container;

	if (container && change->event == EVENT_START)
		running_start(&plugin->running, container->id, (pid_t)container->pid);
	if (container && change->event == EVENT_REMOVE)
		running_remove(&plugin->running, container->id);
	return 0;
}

static const struct {
	const char *name;
	const ProtobufCMessageDescriptor *request; /* NULL where nothing of it is read */
	int (*handle)(Plugin *plugin, const void *request, ProtobufCBinaryData *ret_reply,
		      Error *error);
} methods[] = {
	{ "Configure", NULL, on_configure },
	{ "Synchronize", &nri__synchronize__descriptor, on_synchronize },
	{ "CreateContainer", &nri__subject__descriptor, on_create },
	{ "StopContainer", &nri__subject__descriptor, on_stop },
	{ "StateChange", &nri__state_change__descriptor, on_state_change },
};

/* Returns a status, or a negative errno. */
static int dispatch(Plugin *plugin, const Nri__Request *request, ProtobufCBinaryData *ret_reply,
		    Error *error)
{
	ARRAY_FOREACH(method, methods, ELEMENTSOF(methods)) {
		_cleanup_(protobuf_freep) ProtobufCMessage *message = NULL;
		int r;

		if (!streq(method->name, request->method) ||
		    !streq(request->service, SERVICE_PREFIX "Plugin"))
			continue;
		if (method->request &&
		    !(message = protobuf_c_message_unpack(
			      method->request, NULL, request->payload.len, request->payload.data)))
			return -EBADMSG;
		r = method->handle(plugin, message, ret_reply, error);
		return service_refused(r) ? STATUS_REFUSED : MIN(r, 0);
	}
	error_format(error, "no method %.64s", request->method);
	return STATUS_UNIMPLEMENTED;
}

static int answer(Plugin *plugin, TtrpcHeader header, ProtobufCBinaryData body)
{
	_cleanup_(protobuf_freep) Nri__Request *request =
		nri__request__unpack(NULL, body.len, body.data);
	Nri__Response response = NRI__RESPONSE__INIT;
	Nri__Status status = NRI__STATUS__INIT;
	_cleanup_(freep) char *text = NULL;
	Error error = {};
	int r = request ? dispatch(plugin, request, &response.payload, &error) : -EBADMSG;

	if (r < 0)
		return r;
	status.code = r;
	status.message = text = r ? container_refusal_text(&error, -EINVAL) : NULL;
	response.status = &status;
	header.type = TTRPC_RESPONSE;
	r = ttrpc_append(&plugin->output, header, &response.base);
	free(response.payload.data);
	return r;
}

static int check_registration(Plugin *plugin, ProtobufCBinaryData body)
{
	_cleanup_(protobuf_freep) Nri__Response *response =
		nri__response__unpack(NULL, body.len, body.data);

	if (!response)
		return -EBADMSG;
	if (response->status && response->status->code)
		return error_set(&plugin->error, -EPERM, "it refuses the plugin: %s",
				 response->status->message);
	return 0;
}

static int on_message(TtrpcHeader header, ProtobufCBinaryData body, void *plugin)
{
	if (header.channel == TTRPC_PLUGIN && header.type == TTRPC_REQUEST)
		return answer(plugin, header, body);
	if (header.channel == TTRPC_RUNTIME && header.type == TTRPC_RESPONSE)
		return check_registration(plugin, body);
	return 0;
}

int plugin_receive(Plugin *plugin, const void *bytes, size_t size)
{
	return ttrpc_receive(&plugin->input, bytes, size, on_message, plugin);
}

int plugin_register(Plugin *plugin)
{
	Nri__Request request = NRI__REQUEST__INIT;
	Nri__Pair name = NRI__PAIR__INIT;
	int r;

	name.key = "numapin";
	name.value = "50";
	request.service = SERVICE_PREFIX "Runtime";
	request.method = "RegisterPlugin";
	r = protobuf_pack(&name.base, &request.payload);
	if (r < 0)
		return r;
	r = ttrpc_append(&plugin->output, (TtrpcHeader){ TTRPC_RUNTIME, 1, TTRPC_REQUEST },
			 &request.base);
	free(request.payload.data);
	return r;
}
