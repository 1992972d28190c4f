#include "lib/device.h"
#include "tests/unit/scratch-root.h"

#define NEAR "/sys/devices/pci0000:17/0000:17:00.0"
#define FAR "/sys/devices/pci0000:d7/0000:d7:00.0"
#define VIRTUAL "/sys/devices/virtual"

static void make_link(const char *root, const char *name, const char *target)
{
	char path[PATH_MAX], to[PATH_MAX];

	snprintf(path, sizeof(path), "%s/uevent", target);
	put(root, path, "");
	put(root, name, "");
	snprintf(path, sizeof(path), "%s%s", root, name);
	snprintf(to, sizeof(to), "%s%s", root, target);
	assert_true(unlink(path) == 0 && symlink(to, path) == 0);
}

static void assert_local(const char *root, const char *text, const char *expected)
{
	DeviceName name;
	IdSet cpus;

	assert_int_equal(device_parse(text, name, NULL), 0);
	assert_int_equal(device_local_cpus(root, name, &cpus), 0);
	assert_set(&cpus, expected);
}

static void test_each_kind_leads_to_its_pci_device(void **state)
{
	const char *root = *state;

	put(root, FAR "/local_cpulist", "56-111");
	make_link(root, "/sys/bus/pci/devices/0000:d7:00.0", FAR);
	make_link(root, "/sys/class/net/eth0", FAR "/net/eth0");
	make_link(root, "/sys/class/block/nvme0n1p2", FAR "/nvme/nvme0/nvme0n1/nvme0n1p2");
	make_link(root, "/sys/class/net/lo", VIRTUAL "/net/lo");
	assert_local(root, "pci:d7:00.0", "56-111");
	assert_local(root, "PCI:00000000:D7:00.0", "56-111");
	assert_local(root, "netdev:eth0", "56-111");
	assert_local(root, "block:/dev/nvme0n1p2", "56-111");
	assert_local(root, "netdev:lo", "");
	assert_int_equal(device_local_cpus(root, "netdev:eth1", &(IdSet){}), -ENODEV);
}

static void test_a_virtual_device_is_where_its_members_are(void **state)
{
	const char *root = *state;

	put(root, NEAR "/local_cpulist", "0-55");
	put(root, FAR "/local_cpulist", "56-111");
	make_link(root, "/sys/class/net/bond0", VIRTUAL "/net/bond0");
	make_link(root, VIRTUAL "/net/bond0/lower_eth0", NEAR "/net/eth0");
	make_link(root, VIRTUAL "/net/bond0/lower_eth1", FAR "/net/eth1");
	assert_local(root, "netdev:bond0", "0-111");

	make_link(root, "/sys/class/block/dm-0", VIRTUAL "/block/dm-0");
	make_link(root, VIRTUAL "/block/dm-0/slaves/nvme0n1p1",
		  VIRTUAL "/nvme-subsystem/subsys0/nvme0n1/nvme0n1p1");
	make_link(root, VIRTUAL "/nvme-subsystem/subsys0/nvme0n1/device",
		  VIRTUAL "/nvme-subsystem/subsys0");
	make_link(root, VIRTUAL "/nvme-subsystem/subsys0/nvme0", FAR "/nvme/nvme0");
	make_link(root, FAR "/nvme/nvme0/device", FAR);
	assert_local(root, "block:dm-0", "56-111");
}

static void test_what_is_no_device_is_refused(void **state)
{
	static const char *const texts[] = { "eth0",         "gpu:x",     "pci:",
					     "pci:d7",       "pci:d7:00", "pci:0:0:d7:00.0",
					     "pci:d7:00.0x", "netdev:",   "netdev:..",
					     "block:a/../b" };

	ARRAY_FOREACH(text, texts, ELEMENTSOF(texts)) {
		Error error = {};

		assert_int_equal(device_parse(*text, (DeviceName){ 0 }, &error), -EINVAL);
		assert_contains(error.message, *text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_new_root(test_each_kind_leads_to_its_pci_device),
		in_new_root(test_a_virtual_device_is_where_its_members_are),
		in_new_root(test_what_is_no_device_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
