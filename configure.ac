AC_PREREQ([2.69])
AC_INIT([numapin], [0.4.0])
AC_CONFIG_SRCDIR([client/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_USE_SYSTEM_EXTENSIONS
AC_PROG_CC
AM_PROG_AR
dnl The default, cru, draws a warning from a deterministic ar.
AC_SUBST([ARFLAGS], [cr])
AC_PROG_RANLIB
AC_PROG_LN_S
AC_PROG_SED

dnl NUMAPIN_MISSING(WHAT, DEBIAN-PACKAGE, FEDORA-PACKAGE): all that is missing is reported at once.
AC_DEFUN([NUMAPIN_MISSING], [missing="$missing
  $1 (Debian: $2, Fedora: $3)"])
dnl NUMAPIN_NEED(PREFIX, MODULE, DEBIAN-PACKAGE, FEDORA-PACKAGE)
AC_DEFUN([NUMAPIN_NEED], [PKG_CHECK_MODULES([$1], [$2], [], [NUMAPIN_MISSING([$2], [$3], [$4])])])

missing=
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [NUMAPIN_MISSING([pkg-config], [pkg-config], [pkgconf-pkg-config])])
dnl hwloc 3 changes the calls for kinds of core and the types of devices. HWLOC_CFLAGS can name a
dnl copy that pkg-config does not know.
NUMAPIN_NEED([HWLOC], [hwloc >= 2.4 hwloc < 3], [libhwloc-dev], [hwloc-devel])
saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $HWLOC_CFLAGS"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <hwloc.h>
	_Static_assert(HWLOC_API_VERSION >= 0x30000, "");]])],
	[NUMAPIN_MISSING([hwloc < 3], [libhwloc-dev], [hwloc-devel])])
CPPFLAGS=$saved_CPPFLAGS
NUMAPIN_NEED([JANSSON], [jansson >= 2.13], [libjansson-dev], [jansson-devel])
NUMAPIN_NEED([SYSTEMD], [libsystemd >= 246], [libsystemd-dev], [systemd-devel])
NUMAPIN_NEED([SQLITE], [sqlite3 >= 3.26], [libsqlite3-dev], [sqlite-devel])
AC_CHECK_HEADER([numa.h], [AC_SUBST([NUMA_LIBS], [-lnuma])],
	[NUMAPIN_MISSING([libnuma], [libnuma-dev], [numactl-devel])])

dnl Where GNU libiconv's header hides the C library's, as in a conda environment.
AC_SEARCH_LIBS([libiconv_open], [iconv])

AC_OPENMP
AS_IF([test "$ac_cv_prog_c_openmp" = unsupported], [NUMAPIN_MISSING([OpenMP], [gcc], [gcc])])

dnl oneDNN has no pkg-config file in Debian.
AC_ARG_VAR([DNNL_CFLAGS], [C compiler flags for oneDNN])
AC_ARG_VAR([DNNL_LIBS], [linker flags for oneDNN (default: -ldnnl)])
: "${DNNL_LIBS:=-ldnnl}"
saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $DNNL_CFLAGS"
AC_CHECK_HEADER([dnnl.h], [], [NUMAPIN_MISSING([oneDNN], [libdnnl-dev], [onednn-devel])])
CPPFLAGS=$saved_CPPFLAGS

AC_ARG_ENABLE([nri], [AS_HELP_STRING([--enable-nri],
	[build numapin-nri, the plugin for containerd @<:@default: where protobuf-c is found@:>@])])
have_nri=no
AS_IF([test "$enable_nri" != no], [
	AC_PATH_PROG([PROTOC_C], [protoc-c])
	PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c >= 1.3], [have_nri=${PROTOC_C:+yes}], [:])])
AS_IF([test "$enable_nri" = yes && test "$have_nri" != yes],
	[NUMAPIN_MISSING([protobuf-c], [libprotobuf-c-dev protobuf-c-compiler], [protobuf-c-devel])])
AM_CONDITIONAL([NRI], [test "$have_nri" = yes])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([please install:$missing])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no
	AC_MSG_WARN([make check needs cmocka (Debian: libcmocka-dev, Fedora: libcmocka-devel)])])
AC_PATH_PROG([BATS], [bats])
AS_IF([test -z "$BATS"], [AC_MSG_WARN([make check needs bats (Debian: bats, Fedora: bats)])])

dnl NUMAPIN_FOLDER(NAME, WHAT, DEFAULT). Each default lies under the prefix: systemd and zsh look
dnl there for /usr and /usr/local, and an install without root can write there.
AC_DEFUN([NUMAPIN_FOLDER], [
	AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=DIR], [where $2 go @<:@$3@:>@])],
		[AS_CASE([$withval], [yes|no], [AC_MSG_ERROR([--with-$1 takes a folder])])],
		[with_$1='$3'])
	AC_SUBST([$1], [$with_$1])])
NUMAPIN_FOLDER([systemdunitdir], [the units], [${prefix}/lib/systemd/system])
NUMAPIN_FOLDER([systemduserunitdir], [the units for one user], [${datadir}/systemd/user])
NUMAPIN_FOLDER([sysusersdir], [sysusers.d files], [${prefix}/lib/sysusers.d])
NUMAPIN_FOLDER([zshcompletiondir], [completions for zsh], [${datadir}/zsh/site-functions])
AM_CONDITIONAL([NATIVE_BUILD], [test "$cross_compiling" != yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARN_CFLAGS="-Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wno-format-nonliteral"
WARN_CFLAGS="$WARN_CFLAGS -Wno-format-truncation -Wstrict-prototypes -Wmissing-prototypes"
WARN_CFLAGS="$WARN_CFLAGS -Wno-missing-field-initializers -Wvla"
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
