# One Makefile for the whole tree: each folder's fragment appends to the lists below.

AM_CPPFLAGS = -include config.h -I$(srcdir) -I$(builddir) \
	-DBINDIR='"$(bindir)"' -DSBINDIR='"$(sbindir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	-DPKGLIBDIR='"$(pkglibdir)"' \
	-DSYSCONFDIR='"$(sysconfdir)"' -DLOCALSTATEDIR='"$(localstatedir)"' \
	$(JANSSON_CFLAGS) $(HWLOC_CFLAGS) $(SYSTEMD_CFLAGS) $(SQLITE_CFLAGS)
AM_CFLAGS = -std=gnu11 $(WARN_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed

bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
dist_man_MANS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE NEWS.md README.md bootstrap $(notdir $(wildcard $(srcdir)/docs))
PHONY_TARGETS =
INSTALL_HOOKS =
UNINSTALL_HOOKS =

# cmocka programs, which link $(UNIT_LIBS). Each is built and run by "make check".
UNIT_TESTS =
UNIT_LIBS = libdaemon.a libclient.a libcommon.a $(DAEMON_LIBS) $(CMOCKA_LIBS)
# bats files that "make check" runs.
CLI_TESTS =
# Executables that "make bench" runs, and the programs that they need.
BENCHMARKS =
BENCH_TOOLS =

noinst_LIBRARIES = libcommon.a libclient.a libdaemon.a
libcommon_a_SOURCES =
libclient_a_SOURCES =
libdaemon_a_SOURCES =

include lib/lib.am
include client/client.am
include client/calls/calls.am
include client/cli/cli.am
include client/job/job.am
include client/memory/memory.am
include client/observe/observe.am
include client/output/output.am
include client/commands/commands.am
include client/commands/doctor/doctor.am
include client/commands/history/history.am
include client/commands/numactl/numactl.am
include client/commands/status/status.am
include client/commands/tune/tune.am
include daemon/daemon.am
include daemon/allocate/allocate.am
include daemon/api/api.am
include daemon/base/base.am
include daemon/config/config.am
include daemon/history/history.am
include daemon/lease/lease.am
include daemon/model/model.am
include daemon/plan/plan.am
include daemon/probe/probe.am
include daemon/probe/program/program.am
include daemon/process/process.am
include daemon/store/store.am
include daemon/topology/topology.am
include follow/follow.am
include containers/containers.am
include conf/conf.am
include debian/debian.am
include examples/examples.am
include man/man.am
include tests/unit/unit.am
include tests/cli/cli.am
include tests/follow/follow.am
include tests/differential/differential.am
include tests/containers/containers.am
include tests/bench/bench.am
include tests/faults/faults.am
include tests/fuzz/fuzz.am
include tests/bench/runtimes/runtimes.am
include tests/bench/models/models.am
include tests/bench/traffic/traffic.am
include tests/guest/guest.am
include tests/lint.am
include tests/tests.am

PHONY_TARGETS += check-programs bench-programs
check-programs: $(BUILT_SOURCES) $(check_PROGRAMS)
bench-programs: $(BUILT_SOURCES) $(BENCH_TOOLS)

install-exec-hook: $(INSTALL_HOOKS)
uninstall-hook: $(UNINSTALL_HOOKS)

.PHONY: $(PHONY_TARGETS) $(INSTALL_HOOKS) $(UNINSTALL_HOOKS)
