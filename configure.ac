AC_PREREQ([2.69])
AC_INIT([pmix_condor_launch], [0.1.0], [], [pmix_condor_launch])
AC_CONFIG_SRCDIR([launcher/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([DEPS],
    [pmix >= 4.2 hwloc >= 2.1 libevent_core >= 2.1],
    [], [AC_MSG_ERROR([$DEPS_PKG_ERRORS
Run 'build-aux/install-deps build' to install the libraries.
If this system's OpenPMIx is older than 4.2, as on RHEL 8 and 9, run
build-aux/portable or packaging/portable-rpm, which need no configure.])])
AC_SEARCH_LIBS([dlopen], [dl])

dnl Only the headers: OpenSSL is loaded when it is first used.
PKG_CHECK_MODULES([OPENSSL], [openssl >= 1.1.1],
    [DEPS_CFLAGS="$DEPS_CFLAGS $OPENSSL_CFLAGS"],
    [AC_MSG_ERROR([$OPENSSL_PKG_ERRORS
Run 'build-aux/install-deps build' to install the libraries.])])

dnl Execute hosts need every library that is linked, so a site can do without.
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11],
    [AC_DEFINE([HAVE_JANSSON], [1], [For --json.])
     DEPS_CFLAGS="$DEPS_CFLAGS $JANSSON_CFLAGS"
     DEPS_LIBS="$DEPS_LIBS $JANSSON_LIBS"],
    [AC_MSG_WARN([Jansson is missing, so --json will be refused])])

dnl Only the headers: UCX is loaded at run time, where it is installed.
PKG_CHECK_MODULES([UCX], [ucx >= 1.10],
    [AC_DEFINE([HAVE_UCX], [1], [For asking UCX.])
     DEPS_CFLAGS="$DEPS_CFLAGS $UCX_CFLAGS"],
    [AC_MSG_WARN([UCX's headers are missing, so UCX will not be asked])])

dnl Only the headers: libdw is loaded when stacks are wanted.
PKG_CHECK_MODULES([LIBDW], [libdw >= 0.170],
    [DEPS_CFLAGS="$DEPS_CFLAGS $LIBDW_CFLAGS"],
    [AC_MSG_ERROR([$LIBDW_PKG_ERRORS
Run 'build-aux/install-deps build' to install the headers of elfutils.])])

dnl Their headers are not ours to be warned about.
DEPS_CFLAGS=$(echo " $DEPS_CFLAGS" | sed 's/ -I/ -isystem /g')

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

PCL_WARNINGS
PCL_SANITIZERS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
