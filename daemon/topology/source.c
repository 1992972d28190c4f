/* Has hwloc read the host, an XML file or a synthetic string. */
#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/topology/load.h"
#include "lib/file.h"
#include "lib/text.h"

#define XML_BYTES_MAX (64U << 20)
#define SYNTHETIC_EXAMPLE "\"pack:2 numa:1 core:8 pu:2\""

/* Variables such as HWLOC_XMLFILE, which Slurm and MPI launchers set, would replace the host. */
static void clean_environment(void)
{
	for (char **entry = environ; entry && *entry;) {
		_cleanup_(freep) char *name = NULL;
		const char *equals = strchr(*entry, '=');

		if (equals && startswith(*entry, "HWLOC_"))
			name = strndup(*entry, equals - *entry);
		entry = name && unsetenv(name) == 0 ? environ : entry + 1;
	}
	/* The plugins find devices, and take longer to load than the rest of a launch. */
	setenv("HWLOC_PLUGINS_PATH", "", 1);
	setenv("HWLOC_HIDE_ERRORS", "2", 1);
}

/* Moves past "(...)". Returns false if it numbers an object past what a set can hold. */
static bool skip_attributes(const char **cursor)
{
	const char *end = strchrnul(*cursor, ')');
	const char *text = strstr(*cursor, "indexes=");

	while (text && text < end && *text != ' ') {
		char *rest;

		if (strtoull(text, &rest, 10) >= ID_SET_SIZE)
			return false;
		text = rest > text ? rest : text + 1;
	}
	*cursor = end;
	return true;
}

/* hwloc builds whatever it is told to, so the levels are multiplied out first. */
static bool synthetic_fits(const char *text)
{
	uint64_t objects = 1, nodes = 0;
	bool in_name = false;

	while (*text) {
		char *rest;

		if (*text == '(') {
			if (!skip_attributes(&text))
				return false;
		} else if (!in_name && (isdigit((unsigned char)*text) || *text == '-')) {
			uint64_t arity = strtoull(text, &rest, 0);

			if (arity > ID_SET_SIZE || (objects *= arity ?: 1) > ID_SET_SIZE)
				return false;
			text = rest > text ? rest : text + 1;
		} else {
			if (*text == '[' && (nodes += objects) > NODES_MAX)
				return false;
			/* The digit of "l3" is no arity. */
			in_name = isalnum((unsigned char)*text);
			text++;
		}
	}
	return true;
}

static int load_synthetic(hwloc_topology_t tree, const char *text, Error *error)
{
	if (!synthetic_fits(text))
		return error_set(error, -EINVAL,
				 "the topology \"%.100s\" is too large: Linux has at most %d CPUs "
				 "and %d nodes",
				 text, ID_SET_SIZE, NODES_MAX);
	if (hwloc_topology_set_synthetic(tree, text) < 0 || hwloc_topology_load(tree) < 0)
		return error_set(error, -EINVAL,
				 "the topology \"%.100s\" is neither a file nor a synthetic string "
				 "such as " SYNTHETIC_EXAMPLE,
				 text);
	return 0;
}

/* Returns NULL, or what is wrong. hwloc itself gives no reason. */
static const char *xml_fault(const char *text, size_t size)
{
	if (size == 0)
		return "is empty";
	if (strlen(text) != size)
		return "is not UTF-8 text";
	if (!strstr(text, "<topology"))
		return "is not hwloc XML";
	if (!strstr(text, "</topology>"))
		return "is cut short";
	return NULL;
}

/* hwloc's own parser takes no carriage return. */
static void xml_normalize(char *text)
{
	for (const char *from = text; *from; from++)
		if (!startswith(from, "\r\n"))
			*text++ = (char)(*from == '\r' ? '\n' : *from);
	*text = '\0';
}

static bool xml_import(hwloc_topology_t tree, const char *text)
{
	return hwloc_topology_set_xmlbuffer(tree, text, (int)strlen(text) + 1) == 0 &&
	       hwloc_topology_load(tree) == 0;
}

/* hwloc crashes on some damage, such as an object without its sets, so a child tries it first. */
static bool xml_fails_in_child(hwloc_topology_t tree, const char *text)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		signal(SIGSEGV, SIG_DFL);
		signal(SIGABRT, SIG_DFL);
		close(STDERR_FILENO);
		_exit(!xml_import(tree, text));
	}
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status != 0;
}

static int load_xml(hwloc_topology_t tree, const char *path, Error *error)
{
	_cleanup_(freep) char *text = NULL;
	const char *fault;
	size_t size;
	int r;

	r = text_read_file(path, XML_BYTES_MAX, &text, &size);
	if (r < 0)
		return error_set(error, -EINVAL, "cannot read the topology %.200s: %s", path,
				 strerror(-r));
	fault = xml_fault(text, size);
	if (!fault) {
		xml_normalize(text);
		hwloc_topology_set_io_types_filter(tree, HWLOC_TYPE_FILTER_KEEP_ALL);
		if (!xml_fails_in_child(tree, text) && xml_import(tree, text))
			return 0;
		fault = "is damaged, or too new for hwloc " HWLOC_VERSION;
	}
	return error_set(error, -EINVAL,
			 "the topology %.200s %s; \"lstopo FILE.xml\" writes a good one", path,
			 fault);
}

/* Reading the PCI buses takes longer than the rest of a launch. */
static bool has_gpu_driver(void)
{
	static const char *const drivers[] = { "nvidia", "amdgpu", "xe", "i915" };
	char path[64];

	ARRAY_FOREACH(driver, drivers, ELEMENTSOF(drivers)) {
		snprintf(path, sizeof(path), "/sys/bus/pci/drivers/%s", *driver);
		if (access(path, F_OK) == 0)
			return true;
	}
	return false;
}

static int load_host(hwloc_topology_t tree, bool find_kinds, Error *error)
{
	static const hwloc_obj_type_t unused[] = { HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L4CACHE,
						   HWLOC_OBJ_L5CACHE, HWLOC_OBJ_DIE };
	unsigned long flags = hwloc_topology_get_flags(tree);

#if HWLOC_API_VERSION >= 0x20800
	flags |= HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS;
	flags |= find_kinds ? 0 : HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
	hwloc_topology_set_flags(tree, flags);
	/* Devices and instruction caches are left out already. */
	ARRAY_FOREACH(type, unused, ELEMENTSOF(unused))
		hwloc_topology_set_type_filter(tree, *type, HWLOC_TYPE_FILTER_KEEP_NONE);
	if (has_gpu_driver())
		hwloc_topology_set_type_filter(tree, HWLOC_OBJ_PCI_DEVICE,
					       HWLOC_TYPE_FILTER_KEEP_ALL);
	/* hwloc's x86 backend would move this process onto every CPU in turn. */
	hwloc_topology_set_components(tree, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
	if (hwloc_topology_load(tree) < 0)
		return error_set(error, -EIO, "cannot read this host's topology from /sys: %s",
				 strerror(errno));
	return 0;
}

static bool names_file(const char *source)
{
	return strchr(source, '/') || strcasestr(source, ".xml") || access(source, F_OK) == 0;
}

int source_load(const char *source, bool find_kinds, hwloc_topology_t *ret_tree, Error *error)
{
	_cleanup_(hwloc_topology_destroyp) hwloc_topology_t tree = NULL;
	int r;

	clean_environment();
	if (hwloc_topology_init(&tree) < 0)
		return -ENOMEM;
	hwloc_topology_set_flags(tree, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
	if (!source)
		r = load_host(tree, find_kinds, error);
	else if (names_file(source))
		r = load_xml(tree, source, error);
	else
		r = load_synthetic(tree, source, error);
	if (r < 0)
		return r;
	*ret_tree = TAKE_PTR(tree);
	return 0;
}
